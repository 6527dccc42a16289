"""A three-armed bandit as an experiment's software and a spreadsheet leave it. It is simulated."""

import numpy as np

KEYS = ("f", "g", "h")


def write_export(path, n_people=8, n_trials=60):
    """Returns how many trials have a response."""
    rng, n_answered = np.random.default_rng(0), 0
    lines = ["Bandit study, simulated;;;;;;", "", ";Subject ;Phase;Trial;Response Key;Points;RT"]
    for person in range(1, n_people + 1):
        rows = [(person, "instructions", "", "space", "", '"Welcome.\nPress a key"')]
        rows += [(person, "practice", trial, "f", "1,5", "0,41") for trial in (1, 2)]
        values, last = np.zeros(3), np.zeros(3)
        for trial in range(1, n_trials + 1):
            if rng.random() < 0.05:
                rows.append((person, "main", trial, rng.choice(["None", "-99"]), "NA", ""))
                continue
            odds = np.exp(3 * values + 1.5 * last)
            arm = rng.choice(3, p=odds / odds.sum())
            points = round(rng.normal(0.5 * np.sin(trial / 6 + 2 * arm), 0.2), 2)
            values[arm] += 0.4 * (points - values[arm])
            last, n_answered = np.eye(3)[arm], n_answered + 1
            key = KEYS[arm].upper() if trial % 7 == 0 else f"{KEYS[arm]} "
            rows.append((person, "Main", trial, key, str(points).replace(".", ","), "0,52"))
        for index in rng.permutation(len(rows)):
            lines.append(";".join([str(len(lines)), f"{person:03}", *map(str, rows[index][1:])]))
        lines.append(";;;;;;")
    path.write_text("\r\n".join(lines) + "\r\n", "utf-8-sig", newline="")
    return n_answered
