"""An SFTP or FTP server on loopback: file_servers.py sftp|ftp FOLDER PORT"""

import asyncio
import sys

USER, PASSWORD = "tests", "a-dummy-password"


def ftp(folder, port):
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.servers import FTPServer

    FTPHandler.authorizer = DummyAuthorizer()
    FTPHandler.authorizer.add_user(USER, PASSWORD, folder, perm="elradfmw")
    FTPServer(("127.0.0.1", port), FTPHandler).serve_forever()


def sftp(folder, port):
    import asyncssh

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return (username, password) == (USER, PASSWORD)

    async def serve():
        await asyncssh.listen(
            "127.0.0.1",
            port,
            server_factory=Server,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=folder.encode()),
        )
        await asyncio.Event().wait()

    asyncio.run(serve())


if __name__ == "__main__":
    {"ftp": ftp, "sftp": sftp}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
