"""The keys of a repository's own config that can neither start a program nor redirect credentials.

Git gains keys with each release, so any that is not listed counts as dangerous.
"""

import re

# Each section's keys, as patterns. "branch.*" stands for [branch "any name"].
_INERT = {
    "add advice am apply author blame checkout clean color color.* column commit commitgraph committer "
    "feature grep i18n index log mailmap pack pretty push rerere sparse splitindex stash status tag "
    "user versionsort": ".*",
    "branch": "autosetupmerge autosetuprebase sort",
    "branch.*": "merge rebase description vscode-.* github-pr-.* gh-merge-base gk-.*",
    "core": "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks "
    "autocrlf eol safecrlf whitespace abbrev quotepath commentchar commentstring compression longpaths "
    "loosecompression sharedrepository sparsecheckout sparsecheckoutcone untrackedcache splitindex fscache "
    "preloadindex trustctime checkstat ignorestat commitgraph multipackindex bigfilethreshold fsync "
    "fsyncmethod fsyncobjectfiles packedgitlimit packedgitwindowsize deltabasecachelimit hidedotfiles "
    "warnambiguousrefs excludesfile attributesfile "
    # Where these two lead is checked with the repository.
    "hookspath worktree",
    "credential credential.*": "username usehttppath",
    "diff": "algorithm colormoved colormovedws context ignoresubmodules indentheuristic interhunkcontext "
    "mnemonicprefix noprefix relative renamelimit renames submodule wserrorhighlight",
    "diff.*": "binary wordregex xfuncname",
    "extensions": "objectformat partialclone preciousobjects relativeworktrees worktreeconfig",
    "fetch": "all fsckobjects output parallel prune prunetags recursesubmodules writecommitgraph",
    "format": "pretty signoff subjectprefix",
    "gc": "auto autodetach autopacklimit pruneexpire reflogexpire reflogexpireunreachable writecommitgraph",
    "gitflow.branch gitflow.prefix": ".*",
    "gpg": "format",
    "gpg.*": "allowedsignersfile",
    "gui": "encoding geometry wmstate",
    "http http.*": "lowspeedlimit lowspeedtime postbuffer version",
    "init": "defaultbranch",
    "lfs lfs.*": "access locksverify repositoryformatversion",
    "maintenance": "auto strategy",
    "merge": "autostash conflictstyle ff log renamelimit renames renormalize stat verifysignatures",
    "protocol": "version",
    # Not twohead or octopus, which name a program.
    "pull": "autostash ff rebase",
    "rebase": "abbreviatecommands autosquash autostash forkpoint missingcommitscheck stat updaterefs",
    "receive": "denydeletes denynonfastforwards fsckobjects",
    "remote.*": "fetch push mirror prune prunetags tagopt promisor partialclonefilter skipdefaultupdate "
    "skipfetchall followremotehead gh-resolved glab-resolved",
    "submodule": "active fetchjobs recurse",
    "submodule.*": "active branch fetchrecursesubmodules ignore shallow",
    "transfer": "fsckobjects",
}

# "name::address" and an unknown scheme both start the program git-remote-name.
_ADDRESS = r"(?!-|[\w+.-]*::)((https?|ssh|git|file|git\+ssh)://|(?![\w+.-]*://)).*"
_INERT_WITH_VALUE = {
    "branch.*.mergeoptions": r"( ?--(no-)?(ff|ff-only|commit|edit|log|squash|stat))*",
    "branch.*.pushremote": _ADDRESS,
    "branch.*.remote": _ADDRESS,
    "core.fsmonitor": "true|false|",
    "extensions.refstorage": "files|reftable",
    "filter.*.clean": "git-lfs clean -- %f",
    "filter.*.process": "git-lfs filter-process",
    "filter.*.required": ".*",
    "filter.*.smudge": "git-lfs smudge -- %f",
    "receive.denycurrentbranch": "refuse|warn|ignore|true|false",
    "remote.*.pushurl": _ADDRESS,
    "remote.*.url": _ADDRESS,
    "remote.pushdefault": _ADDRESS,
    "submodule.*.update": "checkout|rebase|merge|none",
    "submodule.*.url": _ADDRESS,
}

_NAMES = {section: "|".join(names.split()) for group, names in _INERT.items() for section in group.split()}


def is_inert(key: str, value: str) -> bool:
    """`key` is as `git config --list` prints it."""
    whole_section, _, name = key.rpartition(".")
    first, dot, _ = whole_section.partition(".")
    section = f"{first}.*" if dot else first
    if values := _INERT_WITH_VALUE.get(f"{section}.{name}"):
        return re.fullmatch(values, value) is not None
    names = _NAMES.get(section) or _NAMES.get(whole_section)
    return names is not None and re.fullmatch(names, name) is not None
