"""Serves what artifact tests download: files, archives, a directory, and stand-ins for S3 and GCS
that are written from their API documents. Usage: downloads.py DIRECTORY PORT [CERTIFICATE KEY]"""

import gzip
import hashlib
import hmac
import http.server
import io
import json
import select
import socket
import ssl
import sys
import tarfile
import threading
import zipfile
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape


def tar(compression, *members):
    """A member is (name, content), or (name, type, target)."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:" + compression) as archive:
        for name, *rest in members:
            info, content = tarfile.TarInfo(name), b""
            info.mode = 0o4755
            if len(rest) == 2:
                info.type, info.linkname = rest
            else:
                content, info.size = rest[0], len(rest[0])
            archive.addfile(info, io.BytesIO(content))
    return output.getvalue()


def zip_of(name, content):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return output.getvalue()


SYM, HARD, HOME = tarfile.SYMTYPE, tarfile.LNKTYPE, sys.argv[1]
FILES = {
    "/plain.txt": b"plain\n",
    "/SUMS": b"%s  other\n%s  plain.txt\n" % (b"0" * 64, hashlib.sha256(b"plain\n").hexdigest().encode()),
    "/app.tar.gz": tar("gz", ("app-1.0/bin/hello", b"#!/bin/sh\necho hello\n"), ("app-1.0/hi", SYM, "bin/hello")),
    "/xz.tar.xz": tar("xz", ("xz", b"xz\n")),
    "/packed": tar("bz2", ("bz2", b"bz2\n")),
    "/names.zip": zip_of("dir/é.txt", "zip\n"),
    "/one.gz": gzip.compress(b"one\n"),
    "/large": b"x" * 200_000,
    "/bomb.tgz": tar("gz", ("zeros", bytes(2_000_000))),
    "/many.tgz": tar("gz", *[(str(number), b"") for number in range(11)]),
    "/broken.tgz": tar("gz", ("a", hashlib.shake_128().digest(50_000)))[:9000],
    "/climb.tgz": tar("gz", ("../../escaped", b"x")),
    "/absolute.tgz": tar("gz", ("link", SYM, HOME)),
    "/chain.tgz": tar("gz", ("top", SYM, "../.."), ("link", SYM, "top/..")),
    "/through.tgz": tar("gz", ("link", SYM, HOME), ("link/escaped", b"x")),
    "/hard.tgz": tar("gz", ("link", HARD, "../download")),
}
OBJECTS = {"one file.txt": b"object\n", "site/a&b": b"first\n", "site/deep/c": b"second\n"}


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200, **headers):
        self.send_response(404 if body is None else status)
        for name, value in {"Content-Length": len(body or b""), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body or b"")

    def page(self, prefix, token):
        """One name at a time, so that listing has to follow the pages."""
        names = [name for name in sorted(OBJECTS) if name.startswith(prefix)][int(token or 0):]
        return names[:1], str(int(token or 0) + 1) if names[1:] else None

    def is_signed(self, path, query):
        fields = dict(part.split("=", 1) for part in self.headers.get("Authorization", "").replace(",", "").split()[1:])
        if not fields or "x-amz-content-sha256" not in self.headers:
            return False
        user, scope = fields["Credential"].split("/", 1)
        canonical = "\n".join([
            "GET", quote(path), "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items())),
            "".join(f"{name}:{self.headers[name]}\n" for name in fields["SignedHeaders"].split(";")),
            fields["SignedHeaders"], self.headers["x-amz-content-sha256"]])
        text = f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
        key = b"AWS4sesame"
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        return user == "ann" and key.hex() == fields["Signature"]

    def s3(self, path, query):
        if not self.is_signed(path, query):
            return self.answer(b"", 403)
        if query.get("list-type") != "2":
            return self.answer(OBJECTS.get(path.removeprefix("/bucket/")))
        names, token = self.page(query["prefix"], query.get("continuation-token"))
        parts = [f"<Contents><Key>{escape(name)}</Key></Contents>" for name in names]
        parts += [f"<NextContinuationToken>{token}</NextContinuationToken>"] if token else []
        return self.answer(f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode())

    def gcs(self, name, query):
        if self.headers["Authorization"] != "Bearer sesame":
            return self.answer(b"", 401)
        if query.get("alt") == "media":
            return self.answer(OBJECTS.get(name[1:]))
        names, token = self.page(query["prefix"], query.get("pageToken"))
        reply = {"items": [{"name": name} for name in names], **({"nextPageToken": token} if token else {})}
        return self.answer(json.dumps(reply).encode())

    def is_barred(self):
        """As a proxy it wants ann:sesame, and takes every host for this one."""
        return self.headers["Proxy-Authorization"] != "Basic YW5uOnNlc2FtZQ=="

    def do_CONNECT(self):
        if self.is_barred():
            return self.answer(b"", 407)
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def do_GET(self):
        parts = urlsplit(self.path)
        path, query = unquote(parts.path), dict(parse_qsl(parts.query, keep_blank_values=True))
        if parts.netloc and self.is_barred():
            self.answer(b"", 407)
        elif path.startswith("/bucket"):
            self.s3(path, query)
        elif path.startswith("/storage/v1/b/bucket/o"):
            self.gcs(path.removeprefix("/storage/v1/b/bucket/o"), query)
        elif path == "/echo":
            self.answer(f"{self.headers['X-Who']} {self.headers['Authorization']} {parts.query}\n".encode())
        elif path == "/moved":
            self.answer(b"", 302, Location=query.get("to", "/moved"))
        elif path.startswith("/stall"):
            threading.Event().wait()
        elif path in FILES:
            self.answer(FILES[path])
        else:
            self.directory = HOME
            super().do_GET()


server = http.server.ThreadingHTTPServer(("", int(sys.argv[2])), Handler)
server.handle_error = lambda *_: None
if sys.argv[3:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[3:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
