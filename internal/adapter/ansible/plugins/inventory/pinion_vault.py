"""Tells Pinion what ansible-vault decrypts, before anything can print it.

It is an inventory plugin because those load before any file of the repository is read. It reads no inventory.
"""

from __future__ import annotations

DOCUMENTATION = """
name: pinion_vault
short_description: The values that Pinion must mask
description: Appends to the file that PINION_DECRYPTED names, one JSON object a line, with its fields in base64.
"""

import base64
import json
import os
import re

import yaml
from ansible.parsing.vault import VaultLib
from ansible.plugins.inventory import BaseInventoryPlugin

ASSIGNMENT = re.compile(r"""\b(\w+)[ \t]*=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^=\s]\S*))""")

decrypt = VaultLib.decrypt_and_get_vault_id
reported: set[bytes] = set()


def values(text: str) -> str:
    """The values of a YAML file, or else of an INI or environment file, as JSON, whose parts Pinion masks."""
    try:
        # This loader takes any tag, and leaves each value as it is written.
        document = yaml.load(text, Loader=yaml.BaseLoader)
        if isinstance(document, (dict, list)):
            return json.dumps(document)
    except (yaml.YAMLError, ValueError, RecursionError):
        pass
    assigned = [{name: "".join(value)} for name, *value in ASSIGNMENT.findall(text)]
    return json.dumps(assigned) if assigned else ""


def secrets(plaintext: bytes) -> dict[str, bytes]:
    try:
        text = plaintext.decode()
    except UnicodeDecodeError:
        # The ini lookup reads older encodings too, and they all agree with this one on ASCII.
        text = "" if b"\0" in plaintext else plaintext.decode("latin-1")
    return {"values": values(text).encode(), "content": plaintext}


def reporting(vault: VaultLib, *args: object, **kwargs: object) -> tuple[bytes, str, object]:
    """Every file, inline value and unvault filter is decrypted here, in this process or in a fork of it."""
    result = decrypt(vault, *args, **kwargs)
    if (plaintext := bytes(result[0])) not in reported:
        line = json.dumps({name: base64.b64encode(secret).decode() for name, secret in secrets(plaintext).items()}) + "\n"
        # One unbuffered write, so that the lines of several forks do not mix.
        with open(os.environ["PINION_DECRYPTED"], "ab", buffering=0) as file:
            if file.write(line.encode()) != len(line):
                raise OSError("a decrypted value cannot be masked, since the disk is full")
        reported.add(plaintext)
    return result


VaultLib.decrypt_and_get_vault_id = reporting


class InventoryModule(BaseInventoryPlugin):
    NAME = "pinion_vault"

    def verify_file(self, path: str) -> bool:
        return False
