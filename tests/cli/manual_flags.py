"""Holds the flags in a page's commands and prose to those that the programs and scripts have."""

import functools
import re
import shlex
from pathlib import Path

from helpers import BIN, ROOT, execute
from manual import SPAN, blocks_of, prose_of

FLAG = re.compile(r"(?<![\w-])--?[a-zA-Z][\w-]*")
SCRIPT = re.compile(r"(benchmarks|datasets|examples|experiments|scripts)/[\w/]+\.(py|sh)")
PROGRAMS = {f"parsimony-{source.stem}" for source in (ROOT / "apps/programs").glob("*.cpp")}
# The prose also names these flags of mpirun and Slurm, and the one by which `ps` shows the checker.
OTHERS_FLAGS = {"--bind-to", "--gpus-per-node", "--gpus-per-task", "--parsimony-checker"}


@functools.cache
def help_of(*command):
    return execute([BIN / command[0], *command[1:], "--help"]).stdout


def subcommands_of(program):
    return re.findall(r"^  (\w[\w-]*)  ", help_of(program).partition("Subcommands:")[2], re.M)


def flags_of(program, *subcommand):
    """A description may name a flag of another program, so only the first column counts."""
    columns = re.findall(r"^  (-\S+)", help_of(program, *subcommand), re.MULTILINE)
    return set(FLAG.findall(" ".join(columns)))


def flags_in(source):
    return set(FLAG.findall(source.read_text()))


@functools.cache
def every_flag():
    known = OTHERS_FLAGS | flags_in(ROOT / "benchmarks/main.cpp")
    for program in PROGRAMS:
        known |= flags_of(program).union(*(flags_of(program, s) for s in subcommands_of(program)))
    for script in ROOT.glob("*/*.[ps][yh]"):
        known |= flags_in(script)
    return known


def commands_in(code):
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        words.whitespace_split = True
        command = []
        try:
            for word in [*words, ";"]:
                if word.strip(";&|"):
                    command.append(word)
                else:
                    yield command
                    command = []
        except ValueError:  # a quotation that goes on in the next line
            yield line.split()


def faults_of(words):
    """What is wrong with one command. Its program may follow a launcher, such as mpirun."""
    for at, word in enumerate(words):
        name, rest = Path(word).name, words[at + 1 :]
        if SCRIPT.fullmatch(word):
            if not (ROOT / word).exists():
                return [f"there is no {word}"]
            known = flags_in(ROOT / word)
            rest = rest[: rest.index("--")] if "--" in rest else rest
        elif name == "parsimony-bench":  # which a build may leave out
            known = every_flag()
        elif name in PROGRAMS:
            subcommand = rest[:1] if subcommands_of(name) and rest and rest[0][0] != "-" else []
            if not set(subcommand) <= set(subcommands_of(name)):
                return [f"{name} has no command {subcommand[0]}"]
            known = flags_of(name, *subcommand)
        elif at == 0 and re.fullmatch(r"parsimony-[a-z]+", word):
            return [f"there is no {word}"]
        else:
            continue
        given = [found[0] for found in map(FLAG.match, rest) if found]
        return [f"{name} has no {flag}" for flag in given if flag not in known | {"--help"}]
    return []


def wrong_flags(page):
    spans = [" ".join(span.split()) for span in SPAN.findall(prose_of(page))]
    code = [block.code for block in blocks_of(page) if block.language == "sh"]
    code += [span for span in spans if " " in span and not span.startswith("-")]
    faults = [fault for one in code for words in commands_in(one) for fault in faults_of(words)]
    loose = [flag for span in spans if span.startswith("--") for flag in FLAG.findall(span)]
    return faults + [f"no program has {flag}" for flag in loose if flag not in every_flag()]
