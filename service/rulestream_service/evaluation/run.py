"""Has the engine sit the exam, with all its sources of evidence and with each alone."""

from dataclasses import replace

import msgspec

from rulestream.answers import Answer
from rulestream.ranking.sources import SWITCHES
from rulestream.runtime.local import LocalRuntime
from rulestream.settings import Settings
from rulestream_service.evaluation.exam import Exam
from rulestream_service.evaluation.ratings import ID_PREFIX
from rulestream_service.evaluation.scores import Lists, Report, unusual
from rulestream_service.files.history import History
from rulestream_service.files.opening import FileError

_answer = msgspec.json.Decoder(Answer).decode


def _trials(settings: Settings, exam: Exam) -> dict[str, tuple[str, ...]]:
    """A source that starts from other sources' candidates is tried by leaving it out."""
    on = [name for name in SWITCHES if settings.uses(name)]
    has = {"clicks": exam.has_clicks, "likes": exam.has_likes, "catalogue": exam.has_catalogue}
    trials = {}
    for name in on:
        if SWITCHES[name].learns_from == "rules":
            trials[f"no {name}"] = tuple(other for other in on if other != name)
    trials |= {f"only {name}": (name,) for name in on if has.get(SWITCHES[name].learns_from)}
    return trials | {"only trend": ()}


def evaluate(history: History, predictions: int, each_source: bool) -> Report:
    exam = Exam(history, predictions)
    runs = history.sorter.store(exam.rows())
    if not exam.questions:
        raise FileError("there is no click or rating to predict")

    def sit(name: str, settings: Settings, ratings: dict[int, float]) -> Lists:
        lists = Lists()
        rows = history.tracked(history.sorter.merged(runs), name, exam.size)
        for output in LocalRuntime(replace(settings, because=False)).replay(rows):
            for answer in (_answer(value) for _, value in output.answers):
                if answer.trigger != "request":
                    continue
                number = int(str(answer.event).removeprefix(ID_PREFIX))
                if not str(answer.event).startswith(ID_PREFIX):
                    lists.add(number, exam.questions[number], [entry.item for entry in answer.items])
                elif answer.items and (rating := answer.items[0].predicted_rating) is not None:
                    ratings[number] = rating
        return lists

    settings = history.settings
    methods = {"Rulestream": sit("Rulestream", settings, exam.ratings.predicted), **exam.baselines}
    if each_source:
        for name, sources in _trials(settings, exam).items():
            methods[name] = sit(name, replace(settings, sources=sources), {})
    wanted = [question for question in exam.questions if question.wanted]
    return Report(
        top=settings.top,
        predictions=len(wanted),
        dislikes=len(exam.questions) - len(wanted),
        new_users=sum(question.new_user for question in wanted),
        new_items=sum(question.new_item for question in wanted),
        unusual_users=sum(unusual(exam.questions)),
        repeat_purchases=sum(question.repeat is True for question in wanted),
        new_purchases=sum(question.repeat is False for question in wanted),
        visitors=exam.visitors,
        items=len(exam.items),
        density=100 * exam.pairs / (exam.visitors * len(exam.items)),
        ratings=len(exam.ratings.predicted),
        rating_error=exam.ratings.errors(),
        methods={name: lists.scores(exam.questions, len(exam.items)) for name, lists in methods.items()},
    )
