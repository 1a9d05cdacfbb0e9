# A small job of Python objects, JSON and numpy. Argument: rounds (default 40).
import json
import sys

import numpy as np


class Order:
    def __init__(self, number):
        self.number = number
        self.prices = [number * k % 97 for k in range(8)]

    def to_dict(self):
        return {"name": f"order {self.number}", "prices": self.prices}


def load(count):
    text = json.dumps([Order(number).to_dict() for number in range(count)])
    return json.loads(text)


def spread(orders):
    total = 0
    for order in orders:
        total += np.array(order["prices"]).std()
    return total


def smooth(size):
    signal = np.sin(np.arange(size))
    return np.sort(signal)


kept = []
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 40):
    orders = load(2000)
    spread(orders[:500])
    kept.append(smooth(100_000))
