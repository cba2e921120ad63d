import os

from ..manual import apply, block_with, follow_the_readme, run_with_rows


def test_the_manuals_shared_storage(project):
    follow_the_readme(project)
    apply(project, block_with("S3Storage"))
    project.configure(
        AWS_S3_ENDPOINT_URL=f"http://127.0.0.1:{os.environ['TEST_S3_PORT']}",
        AWS_S3_REGION_NAME="us-east-1",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
    )
    build = """
        from django.core.files.storage import storages
        bucket = storages["sitemaps"].bucket
        bucket.create()
        call_command("build_sitemaps", verbosity=0)
        Article.objects.all().delete()
        print(*pages(), *{each.key.split("/")[0] for each in bucket.objects.all()})
    """
    printed = run_with_rows(project, build).split()
    assert printed == ["https://www.example.com/blog/hello/", "sitemaps"]
    assert not (project.folder / ".sitemaps").exists()
