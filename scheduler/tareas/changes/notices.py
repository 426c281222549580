"""What a reader of a diff could easily miss about a file."""

import re
import stat
from collections.abc import Iterator

from tareas.changes.patches import text_of
from tareas.changes.versions import SUBMODULE, Edit, Version
from tareas.text.sizes import file_size

# Names that some program acts on without being asked. A name matches in any folder, and so does all under it.
_RUN_LATER = {
    "a git hook or setting": r"\.git|\.git(hooks|modules|attributes|config)|\.husky|\.?lefthook.*"
    r"|\.pre-commit-.*",
    "CI": r"\.github/(workflows|actions|dependabot\..*)|action\.ya?ml|\.gitlab(-ci\.ya?ml)?|\.?codeowners"
    r"|\.(ci|circleci|buildkite|gitea|forgejo|woodpecker.*|drone\..*|travis\..*)|jenkinsfile.*"
    r"|(azure|bitbucket)-pipelines\..*|cloudbuild\..*",
    "a manifest or build file": r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-.*\.yaml|.*\.lockb?"
    r"|\.(npmrc|yarnrc.*|yarn|pnpmfile\..*|cargo|mvn|bundle)|(deno|composer)\.jsonc?|binding\.gyp"
    r"|(pyproject|cargo|uv|\.?mise)\.toml|setup\.(py|cfg)|(requirements|constraints).*\.(txt|in)|pipfile"
    r"|(tox|pytest)\.ini|pip\.conf|(conftest|noxfile|sitecustomize|usercustomize)\.py|.*\.pth"
    r"|build\.rs|go\.(mod|sum|work)|(gem|rake|make|gnumake|just|docker|container|proc|vagrant)file(\..*)?"
    r"|.*\.(gemspec|gradle(\.kts)?|csproj|mk|cmake|tf)|pom\.xml|(gradle|mvn)w|cmakelists\.txt|mix\.exs"
    r"|(docker-)?compose.*\.ya?ml|taskfile\.ya?ml|.*\.config\.[cm]?[jt]s|node_modules|\.?venv",
    "agents' instructions": r"(agents|claude|gemini|skill|copilot-instructions)(\..*)?\.md|opencode\.jsonc?"
    r"|\.(agents|claude|codex|gemini|opencode|cursor|cursorrules|windsurf.*|clinerules|aider.*|mcp\.json)"
    r"|\.github/(instructions|prompts|agents)",
    "a shell's or an editor's settings": r"\.(envrc|env(\..*)?|profile|(bash|zsh)(rc|env|_.*)|zprofile|ssh)"
    r"|\.(vscode|idea|devcontainer.*|exrc|vimrc|nvim\.lua)|crontab|cron\.d|.*\.(service|timer|desktop)",
}
_PATTERNS = {
    what: re.compile(f"(^|/)({names.replace('.*', '[^/]*')})(/|$)", re.IGNORECASE)
    for what, names in _RUN_LATER.items()
}


def notices_on(edit: Edit) -> Iterator[str]:
    path, before, after = edit
    if after is None:
        yield "deleted"
    elif stat.S_ISLNK(after.mode):
        yield f"link to {(after.content or b'').decode(errors='backslashreplace')}"
    elif after.mode == SUBMODULE:
        yield "submodule"
    elif not stat.S_ISREG(after.mode):
        yield "not a regular file"
    elif before and not stat.S_ISREG(before.mode):
        yield "was a link" if stat.S_ISLNK(before.mode) else "was not a regular file"
    if after and stat.S_ISREG(after.mode):
        yield from _on_mode(before if before and stat.S_ISREG(before.mode) else None, after)
    if any(side and side.content is not None and text_of(side) is None for side in (before, after)):
        yield f"binary, {sizes_of(edit)}"
    yield from (f"runs later: {what}" for what, names in _PATTERNS.items() if names.search(path))


def sizes_of(edit: Edit) -> str:
    return " to ".join(file_size(side.size) for side in (edit.before, edit.after) if side)


def _on_mode(before: Version | None, after: Version) -> Iterator[str]:
    mode = stat.S_IMODE(after.mode)
    if before and before.mode != after.mode:
        yield f"mode {stat.S_IMODE(before.mode):o} to {mode:o}"
    elif not before and mode & ~0o775:
        yield f"mode {mode:o}"
    if mode & 0o111:
        yield "executable"
