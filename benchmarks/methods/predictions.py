"""Predicted ratings beside scikit-surprise's KNNWithMeans, on one random split of four to one."""

import random
from collections import defaultdict

import numpy as np
from surprise import Dataset, KNNWithMeans, Reader

from benchmarks.rating_data import triples
from benchmarks.report import arguments, print_table, timed
from rulestream.mining.rating_table import RatingTable
from rulestream.settings import Settings

TOP = 10  # items in one request


def ours(train, asked):
    table, budget = RatingTable(train), Settings().budget_ms
    return [
        rating
        for user, items in asked.items()
        for at in range(0, len(items), TOP)
        for rating in table.predict(user, items[at : at + TOP], budget)
    ]


def peer(similarity, user_based):
    def predict(train, asked):
        ratings = Dataset(Reader(rating_scale=(0.5, 5))).construct_trainset([(*row, None) for row in train])
        model = KNNWithMeans(sim_options={"name": similarity, "user_based": user_based}, verbose=False)
        model.fit(ratings)
        return [model.predict(user, item).est for user, items in asked.items() for item in items]

    return predict


def main():
    name, ratings = triples(arguments(__doc__).data)
    held = set(random.Random(0).sample(range(len(ratings)), len(ratings) // 5))
    train, test = [row for n, row in enumerate(ratings) if n not in held], defaultdict(dict)
    for user, item, value in (ratings[n] for n in sorted(held)):
        test[user][item] = value
    asked = {user: list(items) for user, items in test.items()}
    truth = np.array([value for items in test.values() for value in items.values()])
    ours(train[:10], {"nobody": ["nothing"]})
    methods = {"Rulestream, default budget": ours}
    for similarity in ("pearson", "msd"):
        methods[f"KNNWithMeans, users, {similarity}"] = peer(similarity, True)
        methods[f"KNNWithMeans, items, {similarity}"] = peer(similarity, False)
    rows = []
    for method, predict in methods.items():
        predicted, seconds = timed(predict, train, asked)
        rows.append([method, f"{np.sqrt(np.mean((predicted - truth) ** 2)):.4f}", f"{seconds:.1f}"])
    print_table([f"{name}, {len(truth):,} held out", "RMSE", "CPU seconds, fit and predict"], rows)


if __name__ == "__main__":
    main()
