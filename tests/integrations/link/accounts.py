"""An operator, an account and a user, as NATS's `nsc` would make them."""

import base64
import json
import os

import pytest


def with_accounts(folder):
    """A server's configuration file, and the text of a .creds file that it accepts."""
    nkeys = pytest.importorskip("nkeys")
    roles = "OPERATOR", "ACCOUNT", "ACCOUNT", "USER"
    operator, system, account, user = (
        nkeys.from_seed(nkeys.encode_seed(os.urandom(32), getattr(nkeys, f"PREFIX_BYTE_{role}")))
        for role in roles
    )
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    stores = dict.fromkeys(("conn", "mem_storage", "disk_storage", "streams", "consumer"), -1)
    settings = {
        "operator": token(operator, operator, type="operator"),
        "system_account": system.public_key.decode(),
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public_key.decode(): token(operator, system, type="account"),
            account.public_key.decode(): token(operator, account, type="account", limits=unlimited | stores),
        },
    }
    (folder / "accounts.conf").write_text(json.dumps(settings, indent=2))
    parts = {
        "NATS USER JWT": token(account, user, type="user", **unlimited),
        "USER NKEY SEED": user.seed.decode(),
    }
    blocks = (f"-----BEGIN {name}-----\n{text}\n------END {name}------\n" for name, text in parts.items())
    return folder / "accounts.conf", "\n".join(blocks)


def token(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    keys = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    parts = {"typ": "JWT", "alg": "ed25519-nkey"}, {**keys, "nats": {"version": 2, **claims}}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encoded(issuer.sign(signed))).decode()
