"""Who may do what. Operations ask through `Context.require` and `Actor.may`."""

from enum import Enum
from typing import Literal


class Permission(Enum):
    """Each value completes "You may not ..."."""

    # Within its scope: an agent may be limited to one owner's tasks.
    SEE_TASKS = "see tasks"
    SEE_ALL_TASKS = "see every task"
    SEE_ALL_RESULTS = "read every result"
    SEE_APPROVALS = "see approvals"
    SEE_GRANTS = "see grants"
    # It also tells of people, their roles and their chat ids.
    SEE_AUDIT_TRAIL = "read the audit trail"
    SEE_SPEND = "see the installation's spend"
    SEE_FOLDERS = "learn which folders exist"
    SEE_SECRETS = "read the secrets of tasks"
    APPROVE = "approve"
    DENY = "deny"
    ANSWER = "answer a question"
    REPLY = "reply to a result"
    RETRY = "retry a run"
    TRY = "try a task"
    REVOKE = "revoke a grant"
    OPERATE = "run, pause, resume or cancel"
    EDIT = "create, edit or delete a task"
    EDIT_NOTE = "edit a task's note"
    UNDELETE = "undelete a task"
    TRUST = "trust a task"
    EXCEED_AGENT_RULES = "go beyond [scheduler.agents]"
    CHAT = "talk to the scheduling agent"
    MANAGE_PEOPLE = "manage people"
    MANAGE_WEBHOOKS = "manage webhooks"
    MANAGE_LOGINS = "sign in to a server, or out of it"
    BACK_UP = "back up or restore the database"
    IMPORT = "import tasks"
    SYNC = "synchronise the config file"
    START_SERVICE = "start `tareas up`"


Role = Literal["anonymous", "viewer", "approver", "admin"]
_VIEWER = {
    *(Permission.SEE_TASKS, Permission.SEE_ALL_TASKS, Permission.SEE_ALL_RESULTS, Permission.SEE_APPROVALS),
    *(Permission.SEE_GRANTS, Permission.SEE_SPEND),
}
_APPROVER = _VIEWER | {
    *(Permission.APPROVE, Permission.DENY, Permission.ANSWER, Permission.REPLY, Permission.REVOKE),
    *(Permission.OPERATE, Permission.RETRY, Permission.TRY, Permission.EXCEED_AGENT_RULES),
}
ROLES: dict[Role, set[Permission]] = {
    "anonymous": set(),
    "viewer": _VIEWER,
    "approver": _APPROVER,
    "admin": set(Permission),
}
# The most that an agent can have. It also needs the permission in its role.
FOR_AGENTS = {Permission.SEE_TASKS, Permission.OPERATE, Permission.EDIT}
