"""The agent's loop: a reply, then each of its calls in order, until there is an answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tareas.config.idle_guards import uses_search
from tareas.operations.runs.endings import Ending
from tareas.text.masking import Mask
from tareas_workers.effects import handed_on
from tareas_workers.effects.commands import Commands
from tareas_workers.engines.builtin import non_answers, sent, stored_reply, token_counts
from tareas_workers.engines.builtin.context_window import Question
from tareas_workers.engines.builtin.doubts import Claim, Doubt, doubt_about
from tareas_workers.engines.builtin.instructions import LAST_CALL, write_preamble
from tareas_workers.engines.builtin.messages import with_next_runs
from tareas_workers.engines.builtin.next_reply import next_reply
from tareas_workers.engines.builtin.shortening import size_of
from tareas_workers.engines.builtin.stored_reply import Asked, Preamble
from tareas_workers.engines.builtin.verdict import judged
from tareas_workers.model import ModelCall, Reply, Turn
from tareas_workers.runs import caps
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.runs.caps import Limit
from tareas_workers.runs.early_exits import Ended
from tareas_workers.tools.finish import FINISH, verdict_in
from tareas_workers.tools.remember import REMEMBER
from tareas_workers.tools.toolbox import Toolbox

_SENT_BACK = "A person did not accept your work. Revise it, and then finish again. Their reason: "
# The reply, how it was asked for, and what a reader should know of that.
Replier = Callable[[Attempt, Question, Mask], tuple[Reply, Asked, list[str]]]


def run(
    attempt: Attempt,
    commands: Commands,
    precheck: str | None,
    objections: Sequence[str],
    replier: Replier = next_reply,
) -> tuple[Ending, StepKey]:
    with Toolbox(attempt, commands) as toolbox:
        agent = _Agent(attempt, commands, toolbox, precheck, replier)
        agent.objections += objections
        try:
            while (ending := agent.take_turn()) is None:
                pass
        except Ended as ended:
            ending = ended.ending
    journal = [attempt.steps[place] for place in sorted(attempt.steps)]
    ending = judged(ending, journal, toolbox.acts, toolbox.tries)
    return with_next_runs(ending, journal) if attempt.run.scheduling else ending, agent.last_step


class _Agent:
    def __init__(
        self, attempt: Attempt, commands: Commands, toolbox: Toolbox, precheck: str | None, replier: Replier
    ) -> None:
        self._replier = replier
        self._attempt, self._commands, self._toolbox, self._precheck = attempt, commands, toolbox, precheck
        # Written once and then replayed, since providers cache and sign a conversation by its beginning.
        first = attempt.replies.get(1)
        self._preamble: Preamble | None = stored_reply.preamble_in(first) if first else None
        self._turns: list[Turn] = []
        self._asked = Asked()
        self._claim: Claim | None = None
        self.objections: list[str] = []
        self.last_step = StepKey(0, 0)

    def take_turn(self) -> Ending | None:
        attempt, number, claim = self._attempt, len(self._turns) + 1, self._claim
        try:
            reply = self._reply((lambda asked: replace(asked, is_closing=True)) if claim else self._if_last)
        except Ended as ended:
            return claim.unasked(ended.ending) if claim else ended.ending
        mistake = non_answers.mistake_in(reply, self._turns)
        ending = claim.settled_by(reply) if claim else self._ending_in(reply, mistake)
        # Nobody should be asked to approve a command whose result the model will never read.
        if ending is None and number + 1 not in attempt.replies and (limit := caps.of_run(attempt, number)):
            ending = self._cut_short(limit, reply)
        tries = len(self._toolbox.tries)
        results = [
            self._toolbox.answer(StepKey(number, position), reply)
            if ending is None or call.tool == REMEMBER.name
            else "Noted."
            for position, call in enumerate(reply.calls, 1)
        ]
        remark = mistake.correction if mistake else ""
        if len(self._toolbox.tries) > tries:
            self._claim = None
        if not claim and ending and ending.status == "succeeded" and (doubt := self._doubt(reply)):
            self._claim = Claim(ending, doubt)
            if limit := self._asked.limit:
                return self._claim.unasked(self._cut_short(limit))
            ending, remark = None, doubt.question
        if ending and ending.status == "succeeded" and self.objections:
            ending, remark, self._claim = None, _SENT_BACK + self.objections.pop(0), None
        images = {at: found for at in range(len(results)) if (found := attempt.images.at((number, at + 1)))}
        self._turns.append(Turn(reply, tuple(results), remark, images))
        self.last_step = StepKey(number, len(reply.calls))
        return ending

    def _doubt(self, reply: Reply) -> Doubt | None:
        run, toolbox = self._attempt.run, self._toolbox
        if self._attempt.options.verify and not run.message:
            return None
        given = self._commands.given.for_model().values()
        texts = (run.message, self._precheck, *given, *(s.output for s in handed_on.received(self._attempt)))
        was_given_text = any(text and text.strip() for text in texts)
        was_given_text |= any(said.searches for said in [reply, *(turn.reply for turn in self._turns)])
        return doubt_about(toolbox.acts, toolbox.tries, self._turns, was_given_text=was_given_text)

    def _reply(self, adjust: Callable[[Question], Question]) -> Reply:
        attempt, number = self._attempt, len(self._turns) + 1
        if stored := attempt.replies.get(number):
            reply, self._asked = stored_reply.load(stored, attempt.steps[StepKey(number, 0)].text)
        else:
            reply, self._asked = self._ask(number, adjust)
        return reply

    def _ending_in(self, reply: Reply, mistake: non_answers.Mistake | None) -> Ending | None:
        limit = self._asked.limit
        if verdict := verdict_in(reply, last_call=limit is not None):
            return verdict
        if limit:
            return self._cut_short(limit, reply)
        if mistake:
            return Ending("failed", mistake.failure) if non_answers.repeats(mistake, self._turns) else None
        if reply.calls:
            return None
        if reply.cut_off:
            return Ending(
                "failed", "The provider cut the model's answer off before its end.", reply.text or None
            )
        return Ending("succeeded", output=non_answers.answer_in(reply, self._turns))

    def _cut_short(self, limit: Limit, *last: Reply) -> Ending:
        """End a run that has reached a limit, with the agent's last words as output.

        A budget skips a run that has not begun.
        """
        said = []
        for reply in [*(turn.reply for turn in self._turns), *last]:
            said.append(reply.text)
            said += [
                str((c.arguments or {}).get("message") or "") for c in reply.calls if c.tool == FINISH.name
            ]
        findings = next(
            (text for text in reversed(said) if text.strip() and not non_answers.is_call(text)), ""
        )
        return Ending(
            "skipped" if limit.cause and not said else "failed",
            limit.reason,
            findings.strip() or None,
            cause=limit.cause,
        )

    def _ask(self, number: int, adjust: Callable[[Question], Question]) -> tuple[Reply, Asked]:
        attempt, mask, servers = self._attempt, self._commands.mask, self._toolbox.servers
        attempt.save_reply()
        attempt.before_a_step()
        if limit := caps.of_day(attempt) or caps.of_run(attempt, number - 1):
            raise Ended(self._cut_short(limit))
        preamble = self._preamble or write_preamble(
            attempt, self._commands, self._precheck, servers.instructions()
        )
        prompt = "" if preamble.holds_message else mask(attempt.run.message or attempt.run.prompt)
        tools = self._toolbox.tools(read_only=preamble.read_only)
        whole = ModelCall(preamble.instructions, prompt, self._turns, tools)
        search = uses_search(attempt.ctx.settings, attempt.options)
        whole = replace(whole, effort=attempt.options.effort, search=search, lasting=preamble.lasting)
        question = adjust(Question(whole, preamble.background, self._asked))
        try:
            reply, asked, remarks = self._replier(attempt, question, mask)
        except caps.LimitReached as reached:
            raise Ended(self._cut_short(reached.limit)) from None
        mistake = non_answers.mistake_in(reply, self._turns)
        if mistake and not question.is_closing and not non_answers.repeats(mistake, self._turns):
            remarks.append(mistake.remark)
        if number == 1:
            remarks += [*preamble.warnings, *servers.warnings()]
        given = [*sent.new_in(question.whole, attempt.steps), *question.also_sent]
        stored = stored_reply.dump(reply, asked, None if self._preamble else preamble, given)
        attempt.add_reply(number, reply, stored, asked.model, " ".join(remarks) or None)
        self._preamble = preamble
        return reply, asked

    def _if_last(self, question: Question) -> Question:
        """Turns the last call that a limit allows into a request for findings."""
        if not self._turns:
            return question
        used, count = self._turns[-1].reply.usage, question.count_by(self._asked.model)
        tokens = used.tokens
        if count and count.believable:
            size = size_of(question.request(self._asked.cuts))
            tokens = token_counts.estimate(size, count) + used.output_tokens
        limit = caps.after_next_call(self._attempt, len(self._turns) + 1, tokens, used.cost or 0)
        if limit is None:
            return question
        return replace(question.closing(LAST_CALL), last=replace(question.last, limit=limit))
