"""Each way of connecting is tried with psql too, so that libpq itself says what is right."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import pytest
from desk import Desk
from server import Server, running

SECRET = "p:a\\s*s#w+rd[1"
IN_FILE = SECRET.replace("\\", "\\\\").replace(":", "\\:")
RULES = """
hostssl all holder 127.0.0.1/32 cert
host all all 127.0.0.1/32 scram-sha-256
local all all scram-sha-256
"""
CERTIFICATES = """
new="openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
for name in ca other; do $new -x509 -subj /CN=$name -keyout $name.key -out $name.crt; done
$new -x509 -subj /CN=db -CA ca.crt -CAkey ca.key -keyout data/server.key -out data/server.crt \
    -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
$new -subj /CN=holder -keyout holder.key | openssl x509 -req -CA ca.crt -CAkey ca.key -out holder.crt
openssl pkey -in holder.key -aes128 -passout pass:invented -out locked.key
touch index; echo 01 > number; printf '[x]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\n' > ca.conf
authority="openssl ca -config ca.conf -name x -cert ca.crt -keyfile ca.key"
$authority -gencrl -crldays 2 -out none.crl; $authority -revoke data/server.crt; $authority -gencrl -crldays 2 -out db.crl
"""


@pytest.fixture(scope="module")
def server() -> Iterator[Server]:
    with running() as server:
        server.run("sh", "-ec", CERTIFICATES)
        made = server.sql(f"""
            CREATE ROLE desk LOGIN PASSWORD '{SECRET}'; CREATE ROLE holder LOGIN IN ROLE desk;
            CREATE DATABASE shop OWNER desk; CREATE DATABASE desk OWNER desk; CREATE DATABASE holder OWNER holder;
            ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_ca_file = '{server.folder}/ca.crt'""")
        assert made.stderr == ""
        (server.folder / "data/pg_hba.conf").write_text(RULES)
        server.stop()
        server.start()
        yield server


def desk_with(server: Server, folder: Path, address: str, setup: dict[str, str]) -> Desk:
    """`setup` has variables, and files in the home folder. `<name` stands for one of the server's files."""

    def fill(text: str) -> str:
        if text.startswith("<"):
            return (server.folder / text[1:]).read_text()
        socket = quote(str(server.folder), safe="")
        return text.format(port=server.port, folder=server.folder, socket=socket, secret=quote(SECRET, safe=""))

    desk = Desk(folder, fill(address))
    for name, value in setup.items():
        if name.startswith("PG"):
            desk.env[name] = fill(value)
        else:
            file = folder / "home" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(fill(value))
            file.chmod(0o644 if "open" in name else 0o600)
    return desk


def psql_connects(desk: Desk) -> bool:
    return desk.run("-wXc", "SELECT 1", desk.env["HOOKGATE_LEDGER"], program="psql").returncode == 0


DESK = "postgres://desk@127.0.0.1:{port}/shop"
HOLDER = "postgres://holder@localhost:{port}/holder"
PASSWORD = {"PGPASSWORD": SECRET}
OWN = {"own.crt": "<holder.crt", "own.key": "<holder.key"}
SERVICE = (
    "[other]\nport=1\n\n# The ledger\n[ledger]\nhost=127.0.0.1\nport={port}\nuser=desk\ndbname=shop\n[more]\nport=1\n"
)


@pytest.mark.parametrize("address, setup", [
    (DESK, PASSWORD),
    (DESK, {".pgpass": "# A note\nbroken\n*:*:other:*:wrong\n127.0.0.1:{port}:shop:desk:" + IN_FILE + "\n*:*:*:*:wrong"}),
    (DESK, {".pgpass": f"*:*:*:desk:{IN_FILE}\r\n"}),
    (DESK, {"PGPASSFILE": "home/logins", "logins": f"*:*:*:*:{IN_FILE}", ".pgpass": "*:*:*:*:wrong"}),
    (DESK, PASSWORD | {".pgpass": "*:*:*:*:wrong"}),
    (DESK + "?password={secret}", {"PGPASSWORD": "wrong", "PGPORT": "1", "PGDATABASE": "none"}),
    (DESK.replace("desk", f"desk:{SECRET}"), {}),
    ("postgres://desk@127.0.0.1/shop?port={port}", PASSWORD),
    ("postgres://desk@127.0.0.1:1/none?port={port}&dbname=shop", PASSWORD),
    ("postgresql://", PASSWORD | {"PGHOST": "127.0.0.1", "PGPORT": "{port}", "PGUSER": "desk"}),
    ("postgres://desk@/shop?host={folder}&port={port}&sslmode=require", {".pgpass": "{folder}:*:*:*:" + IN_FILE}),
    ("postgres://desk@{socket}:{port}/shop", PASSWORD),
    ("postgres://desk@127.0.0.1:1,127.0.0.1:{port}/shop?target_session_attrs=primary", {".pgpass": "*:1:*:*:wrong\n*:*:*:*:" + IN_FILE}),
    ("host=127.0.0.1 port = {port} user=desk dbname=shop password='" + SECRET.replace("\\", "\\\\") + "'", {}),
    ("service=ledger", PASSWORD | {".pg_service.conf": SERVICE, "PGPORT": "1"}),
    ("postgres://", PASSWORD | {"PGSERVICE": "ledger", "PGSERVICEFILE": "home/list", "list": SERVICE.replace("\n", "\r\n")}),
    (DESK + "?connect_timeout=5&keepalives_count=3&gssencmode=disable&options=-c%20work_mem%3D8MB", PASSWORD),
    (DESK + "?sslmode=require&channel_binding=require&ssl_min_protocol_version=TLSv1.3", PASSWORD),
    (DESK + "?sslmode=verify-ca&sslrootcert={folder}/ca.crt&sslcrl={folder}/none.crl", PASSWORD),
    (DESK + "?sslmode=require&sslcert=absent.crt", PASSWORD),
    (HOLDER + "?sslmode=verify-full&sslrootcert={folder}/ca.crt&sslcert=home/own.crt&sslkey=home/own.key", OWN),
    (HOLDER + "?hostaddr=127.0.0.1", OWN | {"PGSSLCERT": "home/own.crt", "PGSSLKEY": "home/own.key"}),
    (HOLDER, {"PGSSLMODE": "verify-full", ".postgresql/root.crt": "<ca.crt",
              ".postgresql/postgresql.crt": "<holder.crt", ".postgresql/postgresql.key": "<holder.key"}),
])  # fmt: skip
def test_what_psql_takes(server: Server, tmp_path: Path, address: str, setup: dict[str, str]) -> None:
    desk = desk_with(server, tmp_path, address, setup)
    assert psql_connects(desk)
    assert desk.run("ledger", "create").stdout == "The shared ledger is ready.\n"
    assert desk.refund(5, customer=tmp_path.name) == ""


@pytest.mark.parametrize("address, setup, words", [
    (DESK, {}, "password missing. Ask the user to put it in HOOKGATE_LEDGER, PGPASSWORD or ~/.pgpass"),
    (DESK, {"PGPASSFILE": "home/open", "open": f"*:*:*:*:{IN_FILE}"}, "permissions should be u=rw (0600) or less."),
    (DESK.replace("127.0.0.1:{port}", "127.0.0.1:{port},127.0.0.1:1"), {"PGPASSWORD": "wrong"}, "password authentication failed"),
    (DESK + "?schema=public", PASSWORD, "HOOKGATE_LEDGER has the setting `schema`, which hookgate does not support. Remove it."),
    (DESK + "?password=a&hunter2=b", {}, "HOOKGATE_LEDGER is not a usable URL."),
    (DESK + "?port=x", PASSWORD, "HOOKGATE_LEDGER has an unusable port. Write it as for psql."),
    (DESK + "?channel_binding=x", PASSWORD, "HOOKGATE_LEDGER has an invalid value for option `channel_binding`. Write it as for psql."),
    (DESK, PASSWORD | {"PGSSLMODE": "x"}, 'a PG variable is unusable: Invalid value for parameter "sslmode": "x". Correct or unset it.'),
    (DESK + "?service=none", PASSWORD, "there is no PostgreSQL service `none`. Define it in ~/.pg_service.conf"),
    (DESK + "?sslmode=verify-full&sslrootcert={folder}/ca.crt", PASSWORD, "not valid for name"),
    (DESK + "?sslmode=verify-ca", PASSWORD, "invalid peer certificate"),
    (DESK + "?sslmode=verify-ca&sslrootcert={folder}/other.crt", PASSWORD, "UnknownIssuer"),
    (DESK + "?sslmode=require", PASSWORD | {".postgresql/root.crt": "<other.crt"}, "UnknownIssuer"),
    (DESK + "?sslmode=verify-ca&sslrootcert={folder}/ca.crt&sslcrl={folder}/db.crl", PASSWORD, "Revoked"),
    (HOLDER + "?sslmode=require&sslcert=home/own.crt", OWN, "sslcert has no key. Name one in sslkey."),
    (HOLDER + "?sslmode=require&sslcert=home/own.crt&sslkey=home/own.key&sslpassword=wrong", OWN | {"own.key": "<locked.key"},
     "own.key cannot be read. Name a PEM file that is not encrypted."),
])  # fmt: skip
def test_what_psql_refuses(server: Server, tmp_path: Path, address: str, setup: dict[str, str], words: str) -> None:
    desk = desk_with(server, tmp_path, address, setup)
    assert not psql_connects(desk)
    answer = desk.refund(5)
    assert words in answer and SECRET not in answer and "hunter2" not in answer


def test_a_kept_connection_is_lent_only_to_a_hook_with_the_same_settings(server: Server, tmp_path: Path) -> None:
    desk = desk_with(server, tmp_path, DESK, PASSWORD)
    assert desk.refund(5) == ""
    desk.env["PGPASSWORD"] = "wrong"
    assert "password authentication failed" in desk.refund(5)

    here = desk_with(server, tmp_path / "here", DESK + "?passfile=home/logins", {"logins": f"*:*:*:*:{IN_FILE}"})
    there = Desk(tmp_path / "there")
    there.env = here.env
    assert here.refund(5) == ""
    assert 'there/home/logins" does not exist.' in there.refund(5)
