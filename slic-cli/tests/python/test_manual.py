"""The manual agrees with itself and with the command: its links, its flags, its options and its JSON keys."""

import json
import re
import subprocess
import unittest

from command import BINARY, ROOT, CommandTest

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("slic-*/README.md"), *ROOT.glob("docs/**/*.md")]
CAT = ROOT / "assets/cat.png"
REFERENCE = (ROOT / "docs/reference/cli.md").read_text("utf-8")


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def section(text, heading):
    """From a heading to the next of any level."""
    return text.split(f"# {heading}\n")[1].split("\n#")[0]


def output_of(*arguments):
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True, check=True).stdout


def flags_in_help(text):
    return set(re.findall(r"^ +(?:-\w, )?--([\w-]+)(?= <| \[<|\[=|  |$)", text, re.MULTILINE)) - {"help"}


def flags_in_manual(text):
    return set(re.findall(r"`--([\w-]+)`", text))


def options_in_manual():
    """Each option's name and default."""
    blocks = (ROOT / "docs/reference/options.md").read_text("utf-8").split("\n\n")
    tables = "\n".join(block for block in blocks if block.startswith("| Option |"))
    return {name: default.strip(" `") for name, default in re.findall(r"^\| `(\w+)` \|(.*?)\|", tables, re.MULTILINE)}


def keys_in_manual(command):
    text = section(REFERENCE, command).split("JSON:")[1]
    return set(re.findall(r"`(\w+)`", re.sub(r"those of `\w+`", "", text)))


class Pages(unittest.TestCase):
    def test_links_lead_somewhere_and_every_page_has_one(self):
        reached = set()
        for page in PAGES:
            for link in re.findall(r"\]\((?!https?:)(.*?)\)", prose_of(page)):
                name, _, anchor = link.partition("#")
                target = (page.parent / name).resolve() if name else page
                with self.subTest(page=page.relative_to(ROOT), link=link):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))
                if target != page:
                    reached.add(target)
        self.assertEqual({path for path in ROOT.glob("docs/**/*") if path.is_file()} - reached, set())

    def test_the_readmes_times_are_those_of_the_page_on_performance(self):
        headline, all_times = (
            set(re.findall(r"\| ([\d.,]+ m?s) (?=\|)", prose_of(ROOT / page)))
            for page in ["README.md", "docs/performance.md"]
        )
        self.assertTrue(headline)
        self.assertEqual(headline - all_times, set())


class Reference(CommandTest):
    def test_the_options_and_their_defaults_are_the_commands(self):
        options = options_in_manual()
        headings = ("Segmentation:", "Part and channels:")
        groups = "\n".join(group for group in output_of("segment", "-h").split("\n\n") if group.startswith(headings))
        self.assertEqual({flag.replace("-", "_") for flag in flags_in_help(groups)}, set(options))

        # Giving the defaults changes no label. Either size factor would choose another merge.
        plain = {name: text for name, text in options.items() if re.fullmatch(r"[\d.]+|true|fast|similar|auto", text)}
        plain["channel_weights"] = ",".join([plain["channel_weights"]] * 3)
        factors = {name: plain.pop(name) for name in ["min_size_factor", "max_size_factor"]}
        for given, beside in [(plain, []), (factors, ["--merge", "skimage"])]:
            flags = [f"--{name.replace('_', '-')}={text}" for name, text in given.items()]
            reports = [
                output_of("bench", CAT, "--repeat=1", "--warmup=0", "--host-only", *beside, *more)
                for more in ([], flags)
            ]
            self.assertEqual(*(json.loads(report)["checksum"] for report in reports))

    def test_each_commands_flags_are_listed(self):
        commands = re.findall(r"^  (\w+)  ", output_of("--help").split("Options:")[0], re.MULTILINE)
        self.assertEqual(set(re.findall(r"^### (\w+)", REFERENCE, re.MULTILINE)), set(commands) - {"help"})
        shared = flags_in_manual(section(REFERENCE, "Shared flags"))
        of_segment = flags_in_manual(section(REFERENCE, "segment")) | {
            name.replace("_", "-") for name in options_in_manual()
        }
        used = set()
        for command in set(commands) - {"help"}:
            with self.subTest(command):
                real = flags_in_help(output_of(command, "-h"))
                listed = flags_in_manual(section(REFERENCE, command))
                if command in ("segment", "bench"):
                    listed |= of_segment
                self.assertEqual(real - shared, listed - shared)
                used |= real
        self.assertEqual(shared - used, set())

    def test_each_commands_json_keys_are_listed(self):
        calls = {
            "info": [CAT],
            "segment": [CAT, "-o", "labels.npy"],
            "overlay": [CAT, "labels.npy", "-o", "picture.png"],
            "regions": [CAT, "labels.npy", "-o", "table.csv"],
            "coarsen": [CAT, "labels.npy", "-o", "objects.npy", "--count", "5"],
            "components": ["objects.npy", "-o", "parts.npy"],
            "paint": ["labels.npy", "table.csv", "--column", "area", "-o", "areas.npy"],
            "outlines": ["labels.npy", "-o", "outlines.geojson"],
            "bench": [CAT, "--repeat", "1"],
            "devices": [],
        }
        shared = set(re.findall(r"`(\w+)`", section(REFERENCE, "Each command").split("have the keys")[1]))
        inherited = {"segment": keys_in_manual("info"), "bench": keys_in_manual("info") | keys_in_manual("segment")}
        for command, arguments in calls.items():
            with self.subTest(command):
                real = set(json.loads(output_of(command, *arguments, *([] if command == "bench" else ["--json"]))))
                self.assertEqual(real - shared - inherited.get(command, set()), keys_in_manual(command))
