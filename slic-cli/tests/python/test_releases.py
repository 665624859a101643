"""Each release's command lines give its results and JSON keys, from the files that it stored."""

import json
import unittest

from command import BINARY
from releases import RELEASES, outcome


class ReleaseTest(unittest.TestCase):
    def test_commands_do_what_they_did(self):
        releases = sorted(RELEASES.iterdir())
        self.assertTrue(releases)
        for release in releases:
            commands, records = (
                (release / name).read_text().splitlines() for name in ["commands.txt", "outcomes.jsonl"]
            )
            for command, record in zip(commands, map(json.loads, records), strict=True):
                with self.subTest(release=release.name, command=command):
                    found = outcome(BINARY, release, command, record.get("columns"))
                    self.assertEqual(found["files"], record["files"])
                    self.assertEqual(set(record["keys"]) - set(found["keys"]), set())
