"""How often recall and hints find the right document, with the model and without."""

import statistics
from pathlib import PurePath

from tests.bench.recall_sets import OWN_SET, Project, load
from tests.bench.stores import Store

# The share of questions with a right document among the first five: by words, and with the model.
MEAN_GOALS = {False: 75, True: 84}
SET_GOALS = {"bugs": {False: 60, True: 73}}


def percent(outcomes):
    return 100 * statistics.mean(outcomes)


def hinted(project, query):
    """Whether a prompt that is this question is given the name of a right note."""
    _, context = project.prompt(query["text"])
    return any(f"/memory/{key}" in context for key in query["relevant"])


def measure(bench, path, model):
    """Report on one set, and give its share of questions that found a right document."""
    test_set = load(path)
    unrelated = test_set.get("unrelated") or load(OWN_SET)["unrelated"]
    found, hints, false_hints = [], [], []
    with Store(model) as fs:
        fs.start("alice")
        for number, corpus in enumerate(test_set["corpora"]):
            project = Project(fs, f"corpus{number}")
            for key, text in corpus["docs"].items():
                project.add(key, text)
            fs.wait_for_index()
            for query in corpus["queries"]:
                found.append(
                    not set(query["relevant"]).isdisjoint(project.best_five(query["text"]))
                )
            if model:
                for query in corpus["queries"]:
                    if set(query["relevant"]) - set(project.mail_keys.values()):
                        hints.append(hinted(project, query))
                false_hints += [bool(project.prompt(text)[1]) for text in unrelated]
    name = PurePath(path).stem
    what = f"{name}: among five, {'with the model' if model else 'by words'}"
    goal = SET_GOALS.get(name, MEAN_GOALS)[model]
    bench.row(what, percent(found), "%", least=goal, detail=f"of {len(found)} questions")
    if hints:
        what, detail = f"{name}: the right note is hinted", f"of {len(hints)} questions"
        bench.row(what, percent(hints), "%", least=60, detail=detail)
        what, detail = f"{name}: unrelated prompts with a hint", f"of {len(false_hints)} prompts"
        bench.row(what, percent(false_hints), "%", most=5, detail=detail)
    return percent(found)


def quality(bench):
    """What recall and hints find in the project's own set, and in each `--set`."""
    for model in (False, True):
        measure(bench, OWN_SET, model)
        shares = [measure(bench, path, model) for path in bench.sets]
        if len(shares) > 1:
            what = f"mean of further sets, {'with the model' if model else 'by words'}"
            bench.row(what, statistics.mean(shares), "%", least=MEAN_GOALS[model])
