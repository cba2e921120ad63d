import pytest
from lxml import etree

from .helpers import NS, conformance, parse


def test_every_file_that_a_test_reads_is_checked_against_the_schemas():
    conformance("xsd", so="no file of this run was checked against the XML schemas")
    with pytest.raises(etree.DocumentInvalid, match="lastmod"):
        parse(f'<urlset xmlns="{NS["s"]}"><url><lastmod>soon</lastmod></url></urlset>')
