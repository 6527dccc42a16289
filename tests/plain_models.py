"""The library's mechanisms and classic models, in plain loops that use none of cogsmith's code.

A mechanism follows its printed equation and "Reading an equation" in docs/mechanisms.md, and takes
its scales from the printed "; where ..." clause. A classic model follows its paper.

A prediction is a list of numbers: a probability for each option on offer; a diffusion's drift,
boundary, bias and delay; a race's drift for each option on offer, boundary and delay; or a
rating's mean and SD.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from math import copysign, exp, floor, isnan, log, nan, pi, radians, sqrt
from types import SimpleNamespace

import numpy as np


@dataclass
class Choice:
    """What a row of the table says about one choice. Options and states count from 0."""

    chosen: int
    outcome: float = nan
    n_options: int = 2
    offered: list = None
    state: int = 0
    n_states: int = 1
    stimuli: list = None  # one for each option
    forgone: dict = field(default_factory=dict)  # by option
    time: float = nan
    lotteries: list = None  # for each option, pairs of an amount and its probability
    hidden: tuple = ()  # the options whose probabilities were not shown
    delays: list = None
    attributes: list = None
    stated: list = None
    row: dict = None

    def __post_init__(self):
        self.options = range(self.n_options)
        self.offered = self.offered or list(self.options)
        self.rivals = [x for x in self.offered if x != self.chosen]
        self.forgone = {x: r for x, r in self.forgone.items() if x in self.rivals and not isnan(r)}
        # What is learned about an option is kept under its key.
        self.keys = self.stimuli or [(self.state, x) for x in self.options]
        self.key = self.keys[self.chosen]


@dataclass
class Trial:
    row: dict  # by the names that a printed clause uses
    choices: list  # None for one that was not asked
    rating: float = nan
    coming: float = nan  # an outcome that follows the rating


@dataclass
class Term:
    """A mechanism as it is printed, with a person's estimates."""

    mechanism: str
    equation: str
    estimates: dict
    stage: int = 0
    option: int = 1  # the one that "for one option" means
    is_of_rating: bool = False

    def scales(self, row):
        return eval(_where(self.equation), {"np": np}, row)


@cache
def _where(equation):
    return compile(f"dict({equation.partition('; where ')[2]})", "<equation>", "eval")


class Terms:
    """Those of one choice, or of a rating. Estimates and scales are read as attributes."""

    def __init__(self, terms):
        self.terms = terms
        self.names = {term.mechanism for term in terms}
        for term in terms:
            vars(self).update(term.estimates)

    def __contains__(self, mechanism):
        return mechanism in self.names

    def read(self, row):
        self.row = row
        for term in self.terms:
            vars(self).update(term.scales(row))

    def either(self, *names):
        return next(getattr(self, name) for name in names if hasattr(self, name))

    def each(self, mechanism):
        """For a mechanism that a model may hold once for each option or input."""
        return [
            SimpleNamespace(option=term.option, **term.estimates, **term.scales(self.row))
            for term in self.terms
            if term.mechanism == mechanism
        ]


def mean(numbers):
    return sum(numbers) / len(numbers)


def sigmoid(x):
    return 1 / (1 + exp(-x))


def softmax(logits):
    weights = [exp(x - max(logits)) for x in logits]
    return [x / sum(weights) for x in weights]


def mixed(policy, other, chance):
    return [(1 - chance) * a + chance * b for a, b in zip(policy, other, strict=True)]


def signed_power(x, power):
    return copysign(abs(x) ** power, x)


def share(part, whole):
    return part / whole if whole else 0


class Learner:
    """All that follows from a choice's outcomes."""

    def __init__(self, m):
        self.m = m
        self.start = m.origin if "delta_rule" in m else 0
        if "initial_value" in m:
            self.start += m.initial_value
        self.q = defaultdict(lambda: self.start)
        self.q2 = defaultdict(lambda: m.origin)
        self.by_response = defaultdict(lambda: m.origin)
        self.prior = m.prior_variance if "kalman_filter" in m else 0  # of what is yet to be shown
        self.variance = defaultdict(lambda: self.prior)
        self.attention = defaultdict(lambda: 1)
        self.context, self.outlook, self.frequency, self.memory, self.stay, self.shift = (
            defaultdict(float) for _ in range(6)
        )
        self.beliefs = {}
        self.transitions = {}
        self.states_seen = set()
        self.richness = 0

    def appraised(self, c, outcome, is_received=False):
        m, r = self.m, outcome
        if "wins_and_losses" in m:
            won, lost = (m.amount_won, m.amount_lost) if is_received else (max(r, 0), max(-r, 0))
            r = m.attention_to_wins * won - (1 - m.attention_to_wins) * lost
        if "outcome_curvature" in m:
            r = m.outcome_scale * signed_power(r / m.outcome_scale, m.outcome_curvature)
        if "punishment_sensitivity" in m and r < 0:
            r *= m.punishment_weight
        if "relative_outcomes" in m:
            r -= self.context[c.state]
        return r

    def values(self, c):
        return [self.q[c.keys[x]] for x in c.offered]

    def belief(self, c):
        return self.beliefs.setdefault(c.state, [1 / c.n_options] * c.n_options)

    def counts(self, key, next_choice):
        return self.transitions.setdefault(key, [1] * next_choice.n_states)

    def logit(self, c, option, later):
        m, key, total = self.m, c.keys[option], 0
        if "delta_rule" in m:
            total += m.beta * self.q[key]
        if "second_learner" in m:
            total += m.second_beta * self.q2[key]
        if "response_values" in m:
            total += m.response_beta * self.by_response[option]
        if "win_frequency" in m:
            total += m.frequency_weight * self.frequency[key]
        if "hidden_state_inference" in m:
            total += m.belief_weight * self.belief(c)[option]
        if "model_based" in m:
            counts = self.counts(key, later.choice)
            for state, count in enumerate(counts):
                best = max(later.learner.q[state, x] for x in later.choice.options)
                total += m.planning * count / sum(counts) * best
        if "pavlovian_bias" in m and option == m.go:
            total += m.pavlovian * self.outlook[c.state]
        if "win_stay" in m:
            total += m.win_stay * self.stay[key]
        if "lose_shift" in m:
            total -= m.lose_shift * self.shift[key]
        if "variance_bonus" in m:
            total += m.exploration * sqrt(self.variance[key])
        return total

    def with_memory(self, c, policy):
        m = self.m
        self.states_seen.add(c.state)
        weight = m.memory_weight
        if "memory_capacity" in m:
            weight *= min(1, m.capacity / len(self.states_seen))
        return mixed(policy, softmax([50 * self.memory[c.keys[x]] for x in c.offered]), weight)

    def learn_values(self, c, later, times_chosen):
        m, q = self.m, self.q
        r = self.appraised(c, c.outcome, is_received=True)
        error = r - q[c.key]
        if "eligibility_trace" in m:
            error += (1 - m.eligibility) * (later.learner.q[later.choice.key] - r)
        rate = m.learning_rate
        if "valence_rates" in m and error < 0:
            rate = m.negative_rate
        if "confirmation_bias" in m and error < 0:
            rate = m.disconfirming_rate
        if "kalman_filter" in m:
            rate = self.variance[c.key] / (self.variance[c.key] + 1)
            self.variance[c.key] *= 1 - rate
            drift = m.learning_rate**2 / (1 - m.learning_rate)
            self.prior += drift
            for key in self.variance:
                self.variance[key] += drift
        if "associability" in m:
            attention = self.attention[c.key]
            rate *= attention
            self.attention[c.key] += m.surprise_rate * (min(abs(error) / m.span, 1) - attention)
        if "slowing_rate" in m:
            rate /= (1 + times_chosen) ** m.slowing
        q[c.key] += rate * error
        for option, outcome in c.forgone.items():
            key = c.keys[option]
            error = self.appraised(c, outcome) - q[key]
            if "confirmation_bias" in m:
                q[key] += (m.learning_rate if error < 0 else m.disconfirming_rate) * error
            if "counterfactual_learning" in m:
                q[key] += m.forgone_rate * error
            if "counterfactual_valence" in m:
                q[key] += (m.regret_rate if error > 0 else m.relief_rate) * error
        if "fictive_update" in m:
            imagined = self.appraised(c, m.opposite - c.outcome)
            for key in (c.keys[x] for x in c.rivals):
                q[key] += m.fictive_rate * (imagined - q[key])
        if "unchosen_decay" in m:
            for key in set(q) - {c.key}:
                q[key] += m.unchosen_decay * (self.start - q[key])
        if "second_learner" in m:
            self.q2[c.key] += m.second_rate * (r - self.q2[c.key])

    def learn(self, c, later, times_chosen):
        m = self.m
        r = self.appraised(c, c.outcome, is_received=True)
        if "delta_rule" in m:
            self.learn_values(c, later, times_chosen)
        if "response_values" in m:
            self.by_response[c.chosen] += m.response_rate * (r - self.by_response[c.chosen])
        if "win_frequency" in m:
            self.frequency[c.key] += m.frequency_rate * (2 * m.won - 1 - self.frequency[c.key])
        if "hidden_state_inference" in m:
            belief = self.belief(c)
            belief[c.chosen] *= m.win_odds if m.won else 1 / m.win_odds
            normalised = [x / sum(belief) for x in belief]
            belief[:] = [x + m.reversal * (1 / c.n_options - x) for x in normalised]
        if "working_memory" in m:
            for key in self.memory:
                self.memory[key] *= 1 - m.memory_decay
            self.memory[c.key] = 1 * m.won
        if "remembered_errors" in m and not m.won:
            self.memory[c.key] = -m.error_memory
        if "pavlovian_bias" in m:
            self.outlook[c.state] += m.outlook_rate * (r - self.outlook[c.state])
        if "win_stay" in m:
            self.stay |= {key: key == c.key and m.won for key in c.keys}
        if "lose_shift" in m:
            self.shift |= {key: key == c.key and not m.won for key in c.keys}
        if "reward_rate_staying" in m:
            self.richness += m.richness_rate * (m.won - self.richness)
        if "relative_outcomes" in m:
            self.context[c.state] += m.context_rate * (r - m.origin)

    def end_trial(self, c, later):
        m = self.m
        if "forgetting" in m:
            for key in self.q:
                self.q[key] += m.forgetting * (self.start - self.q[key])
        if "model_based" in m:
            counts = self.counts(c.key, later.choice)
            counts[later.choice.state] += 1
            if "recent_transitions" in m:
                counts[:] = [x * (1 - m.transition_decay) for x in counts]


class Habits:
    """All that follows from earlier responses."""

    def __init__(self, m):
        self.m = m
        self.responses = []
        self.times_chosen = Counter()
        self.was_chosen, self.trace, self.trace2, self.chains, self.passed_over = (
            defaultdict(float) for _ in range(5)
        )
        self.switching = self.repeats = 0

    def last_two(self):
        return tuple([0, 0, *self.responses][-2:])

    def logit(self, c, option, richness):
        m, key, total = self.m, c.keys[option], 0
        if self.responses[-1:] == [option]:
            if "perseveration" in m:
                total += m.stickiness
            if "alternation" in m:
                total -= m.alternation * self.switching
            if "run_length" in m:
                total += m.run_weight * log(1 + self.repeats)
            if "reward_rate_staying" in m:
                total += m.rich_stay * richness
        if "two_back" in m and self.responses[-2:-1] == [option]:
            total += m.two_back
        if "state_perseveration" in m:
            total += m.state_stickiness * self.was_chosen[key]
        if "choice_trace" in m:
            total += m.habit_weight * self.trace[key]
        if "second_trace" in m:
            total += m.trace_weight * self.trace2[key]
        if "response_chains" in m:
            total += m.chain_weight * self.chains[self.last_two(), option]
        if "uncertainty_bonus" in m:
            total += m.exploration / sqrt(1 + self.times_chosen[key])
        if "novelty_bonus" in m and not self.times_chosen[key]:
            total += m.novelty
        if "recency_bonus" in m:
            total += m.curiosity * sqrt(self.passed_over[key])
        return total

    def end_trial(self, c):
        m = self.m
        for option, key in enumerate(c.keys):
            self.was_chosen[key] = is_chosen = option == c.chosen
            if "choice_trace" in m:
                self.trace[key] += m.habit_rate * (is_chosen - self.trace[key])
            if "second_trace" in m:
                self.trace2[key] += m.trace_rate * (is_chosen - self.trace2[key])
            if "response_chains" in m:
                chain = self.last_two(), option
                self.chains[chain] += m.chain_rate * (is_chosen - self.chains[chain])
            if option in c.offered:
                self.passed_over[key] = 0 if is_chosen else self.passed_over[key] + 1
        if self.responses:
            is_switch = c.chosen != self.responses[-1]
            self.repeats = 0 if is_switch else self.repeats + 1
            if "alternation" in m:
                self.switching += m.switch_rate * (is_switch - self.switching)
        self.times_chosen[c.key] += 1
        self.responses.append(c.chosen)


def expectation(lottery):
    return sum(p * x for x, p in lottery)


def variance(lottery):
    return sum(p * (x - expectation(lottery)) ** 2 for x, p in lottery)


def possible(lottery):
    return [x for x, p in lottery if p > 0]


def is_sure(lottery):
    return len(set(possible(lottery))) == 1


def inverse_s(p, gamma):
    p = min(round(p, 12), 1)  # the curve is vertical at 1, where a rounding error would show
    return p**gamma / (p**gamma + (1 - p) ** gamma) ** (1 / gamma)


def utility(m, x):
    u = signed_power(x, m.curvature) if "curvature" in m else x
    if "loss_curvature" in m and x < 0:
        u = -(abs(x) ** m.loss_curvature)
    if "loss_aversion" in m and x < 0:
        u *= m.loss_aversion
    return u


def weighted(m, lottery):
    if "probability_weighting" in m:
        total = sum(p**m.distortion for _, p in lottery)
        return [(x, p**m.distortion / total) for x, p in lottery]
    if "cumulative_weighting" in m:
        merged = []
        for x in set(possible(lottery)):
            as_far = sum(p for y, p in lottery if x * y > 0 and abs(y) >= abs(x))
            further = sum(p for y, p in lottery if x * y > 0 and abs(y) > abs(x))
            merged.append((x, inverse_s(as_far, m.gamma) - inverse_s(further, m.gamma)))
        return merged
    return lottery


def felt_delay(m, c, option):
    d = c.delays[option]
    if "time_sensitivity" in m:
        return m.typical_delay * (d / m.typical_delay) ** m.time_sensitivity
    return d


def in_typical_amounts(m, c, option):
    return [(amount / m.typical_amount, p) for amount, p in c.lotteries[option]]


def worth(m, c, option):
    lottery = in_typical_amounts(m, c, option)
    utilities = [utility(m, x) for x in possible(lottery)]
    v = sum(p * utility(m, x) for x, p in weighted(m, lottery))
    if "pessimism" in m:
        v += m.pessimism * (min(utilities) - v)
    if "optimism" in m:
        v += m.optimism * (max(utilities) - v)
    if "risk_aversion" in m:
        v -= m.risk_aversion * sqrt(variance(lottery))
    if "ambiguous_worst_case" in m and option in c.hidden:
        v += m.caution * (min(utilities) - v)
    if "hyperbolic_discounting" in m and v:
        log_k = m.log_discount_rate
        if "magnitude_effect" in m:
            log_k -= m.magnitude_slope * log(sum(p * abs(x) for x, p in lottery))
        v /= 1 + exp(log_k) * felt_delay(m, c, option)
    if "exponential_discounting" in m:
        v *= exp(-exp(m.log_impatience) * felt_delay(m, c, option))
    if "present_bias" in m and c.delays[option] > 0:
        v *= m.future_weight
    return v


def value_logit(m, c, option):
    lotteries = [in_typical_amounts(m, c, x) for x in c.offered]
    v = worth(m, c, option)
    if "range_scaling" in m:
        utilities = [utility(m, x) for lottery in lotteries for x in possible(lottery)]
        v = share(v, (max(utilities) - min(utilities)) ** m.range_scaling)
    if "magnitude_scaling" in m:
        v = share(v, mean([abs(worth(m, c, x)) for x in c.offered]) ** m.magnitude_scaling)
    if "variability_scaling" in m:
        spread = sqrt(sum(variance(lottery) for lottery in lotteries))
        v /= 1 - m.variability_scaling + m.variability_scaling * spread
    return m.sensitivity * v


def lottery_logit(m, c, option):
    own, total = c.lotteries[option], 0
    lotteries = [c.lotteries[x] for x in c.offered]
    if "expected_value" in m:
        total += value_logit(m, c, option)
    if "ambiguity_aversion" in m and option in c.hidden:
        total -= m.ambiguity_aversion
    if "chance_of_regret" in m:
        for other in (c.lotteries[x] for x in c.offered if x != option):
            for (x, p), (y, q) in product(own, other):
                total += m.regret_weight * p * q * ((x > y) - (x < y))
    if "best_worst_case" in m and min(possible(own)) == max(min(possible(x)) for x in lotteries):
        total += m.security
    if "best_best_case" in m and max(possible(own)) == max(max(possible(x)) for x in lotteries):
        total += m.potential
    if "chance_of_gain" in m:
        total += m.gain_chance_weight * sum(p for x, p in own if x > 0)
    if "chance_of_loss" in m:
        total -= m.loss_chance_weight * sum(p for x, p in own if x < 0)
    if "certainty_effect" in m and is_sure(own):
        total += m.certainty
    if "complexity_aversion" in m:
        total -= m.complexity_aversion * log(len(possible(own)))
    if "relative_amounts" in m:
        size = mean([abs(expectation(x)) for x in lotteries])
        total += m.relative_amount * share(expectation(own), size)
    return total


def delay_logit(m, c, option):
    d, total = felt_delay(m, c, option), 0
    delays = [felt_delay(m, c, x) for x in c.offered]
    if "absolute_delays" in m:
        total -= m.delay_weight * d
    if "relative_delays" in m:
        total -= m.relative_delay * share(d, mean(delays))
    if "sooner_bias" in m and d == min(delays):
        total += m.sooner_bias
    return total


def attribute_logit(m, c, option):
    total, left = 0, c.offered
    for rank, k in enumerate(sorted(range(len(c.stated)), key=lambda k: -c.stated[k])):
        own, weight = c.attributes[option][k], 1
        if "stated_weights" in m:
            weight *= (c.stated[k] / max(c.stated)) ** m.selectivity
        if "log_odds_weights" in m:
            weight *= log(c.stated[k] / (1 - c.stated[k]))
        if "falling_weights" in m:
            weight *= m.rank_discount**rank
        if "attribute_sum" in m:
            total += m.attribute_beta * weight * own / m.attribute_ranges[k]
        if "tallying" in m and own == max(c.attributes[x][k] for x in c.offered):
            total += m.tally_weight
        best = max(c.attributes[x][k] for x in left)
        left = [x for x in left if c.attributes[x][k] == best]
    if "take_the_best" in m and option in left:
        total += m.best_cue_weight
    return total


class Pacer:
    """Turns logits into a diffusion or a race."""

    def __init__(self, m):
        self.m = m
        self.pace = 0
        self.has_lost = False

    def boundary(self, values, t):
        m = self.m
        boundary = m.either("boundary", "race_boundary", "lba_boundary")
        if "changing_boundary" in m:
            boundary *= (t / m.typical_trial) ** m.boundary_change
        if "value_boundary" in m:
            boundary *= exp(m.value_caution * mean(values))
        if "conflict_boundary" in m:
            boundary /= exp(m.conflict_caution * (max(values) - min(values)))
        if "post_error_slowing" in m:
            boundary *= exp(m.error_caution * self.has_lost)
        if "wandering_pace" in m:
            boundary *= exp(m.pace_weight * self.pace)
        return boundary * exp(sum(x.care * x.input for x in m.each("input_boundary")))

    def delay(self, t):
        m = self.m
        delay = m.either("delay", "race_delay", "lba_delay")
        if "changing_delay" in m:
            delay *= (t / m.typical_trial) ** m.delay_change
        return delay * exp(sum(x.lag * x.input for x in m.each("input_delay")))

    def start(self, values, responses):
        m = self.m
        log_odds = sum(x.expectation * x.input for x in m.each("input_start"))
        if "starting_bias" in m:
            log_odds += m.head_start
        if "value_start" in m:
            log_odds += m.value_start * (values[1] - values[0])
        if "repeat_start" in m and responses:
            log_odds += m.repeat_start if responses[-1] == 1 else -m.repeat_start
        return sigmoid(log_odds)

    def predict(self, logits, values, responses, t):
        m = self.m
        if "race" in m:
            urgency = m.urgency + (m.value_urgency * mean(values) if "value_urgency" in m else 0)
            drifts = [urgency + x - mean(logits) for x in logits]
            return [*drifts, self.boundary(values, t), self.delay(t)]
        if "ballistic_race" in m:
            drifts = [m.lba_speed + x - mean(logits) for x in logits]
            boundary = self.boundary(values, t)
            return [*drifts, boundary, self.delay(t), m.lba_start * boundary, 1]
        drift = logits[1] - logits[0]
        if "saturating_drift" in m:
            drift /= 1 + m.saturation * abs(drift)
        start, delay = self.start(values, responses), self.delay(t)
        in_full = [
            m.drift_sd if "drift_variability" in m else 0,
            2 * m.start_spread * min(start, 1 - start) if "start_variability" in m else 0,
            2 * m.delay_spread * delay if "delay_variability" in m else 0,
            m.collapse_rate if "collapsing_bounds" in m else 0,
        ]
        return [drift, self.boundary(values, t), start, delay, *(in_full if any(in_full) else [])]

    def end_trial(self, c):
        m = self.m
        if "post_error_slowing" in m and not isnan(c.outcome):
            self.has_lost = not m.won
        if "wandering_pace" in m:
            self.pace += m.pace_rate * (log(c.time / m.typical_time) - self.pace)


class Chooser:
    """One of a trial's choices, through one block."""

    def __init__(self, m):
        self.m = m
        self.learner, self.habits, self.pacer = Learner(m), Habits(m), Pacer(m)
        self.choice = self.later = self.logits = None
        self.t = 1  # counts the trials in which this choice was asked

    def logit(self, option):
        m, c = self.m, self.choice
        total = self.learner.logit(c, option, self.later)
        total += self.habits.logit(c, option, self.learner.richness)
        if c.lotteries:
            total += lottery_logit(m, c, option)
        if c.delays:
            total += delay_logit(m, c, option)
        if c.attributes:
            total += attribute_logit(m, c, option)
        total += sum(x.bias for x in m.each("bias") if x.option == option)
        total += sum(x.weight * x.input[option] for x in m.each("option_input"))
        total += sum(x.effect * x.input for x in m.each("trial_input") if x.option == option)
        total *= exp(sum(x.focus * x.input for x in m.each("input_noise")))
        if "changing_noise" in m:
            total *= (self.t / m.typical_trial) ** m.sharpening
        return total

    def predict(self):
        m, c = self.m, self.choice
        self.logits = [self.logit(option) for option in c.offered]
        if "diffusion" in m or "race" in m or "ballistic_race" in m:
            values = self.learner.values(c)
            return self.pacer.predict(self.logits, values, self.habits.responses, self.t)
        policy = softmax(self.logits)
        if "working_memory" in m:
            policy = self.learner.with_memory(c, policy)
        if "lapse" in m:
            policy = mixed(policy, [1 / len(policy)] * len(policy), m.lapse)
        return policy

    def end_trial(self):
        c = self.choice
        if not isnan(c.outcome):
            self.learner.learn(c, self.later, self.habits.times_chosen[c.key])
        self.learner.end_trial(c, self.later)
        self.habits.end_trial(c)
        self.pacer.end_trial(c)
        self.t += 1


def gap(m, to, origin):
    """On a circle, which is of 360 degrees in every design, the shorter way."""
    straight = to - origin
    return straight - 360 * floor(straight / 360 + 0.5) if "angle" in m else straight


def pull(distance, height, reach):
    return height * distance / reach * exp((1 - (distance / reach) ** 2) / 2)


def around(m, means, sd):
    """A distribution's spread, in its own terms, and then its means."""
    means = [x for x in means if not isnan(x)]
    if "count" in m:
        usual = max(means[0], 0.01)
        return [usual**2 / sd**2, usual]
    return [radians(sd) ** -2 if "angle" in m else sd, *means]


@dataclass
class Answers:
    """A mixture. Each part is its weight, and then what `around` gives."""

    parts: list
    guesses: float = 0

    def add(self, share, part=None):
        for earlier in self.parts:
            earlier[0] *= 1 - share
        self.guesses = self.guesses * (1 - share) + (0 if part else share)
        self.parts += [[share, *part]] if part and share else []

    def numbers(self):
        return [self.guesses, *(x for part in self.parts for x in part)]


class Tracker:
    """Moves from its last answer towards the outcome."""

    def __init__(self, m):
        self.m = m
        self.standing, self.error, self.update = nan, 0, 0
        self.relative_variance = 1

    def expected(self, otherwise):
        return otherwise if isnan(self.standing) else self.standing + self.update

    def end_trial(self, trial):
        m = self.m
        if "tracking" not in m:
            return
        self.standing = self.expected(nan) if isnan(trial.rating) else trial.rating
        self.error = 0 if isnan(self.standing) else gap(m, trial.coming, self.standing)
        kept = 1 - m.tracking_rate
        if "surprise_tracking" in m:
            kept /= 1 + (self.error / (m.surprise_point * m.typical_miss)) ** 2
        if "change_points" in m:
            noise = m.typical_miss**2
            variance = self.relative_variance * noise
            log_density = (
                -(self.error**2 / (variance + noise) + log(2 * pi * (variance + noise))) / 2
            )
            evidence = -log(m.scale_span) - log_density
            change = sigmoid(log(m.hazard / (1 - m.hazard)) + m.change_sensitivity * evidence)
            unsure = variance / (variance + noise)
            variance = (change + (1 - change) * unsure) * noise
            variance += change * (1 - change) * (self.error * (1 - unsure)) ** 2
            self.relative_variance = variance / noise
            kept *= 1 - change
            kept *= 1 - m.uncertainty_share * unsure if "uncertain_tracking" in m else 1
        self.update = (1 - kept) * self.error


class Rater:
    """A rating comes before anything is learned from the trial."""

    def __init__(self, m):
        self.m = m
        self.last = nan
        self.mood = self.happiness = self.momentum = self.forecast = 0
        self.tracker = Tracker(m)
        self.last_target = nan
        self.last_shown = {}

    def feel(self, c, learner):
        """An outcome that was not shown counts as 0, and is no surprise."""
        m, is_shown = self.m, not isnan(c.outcome)
        if "recent_outcomes" in m:
            self.mood += m.mood_rate * ((c.outcome if is_shown else 0) - self.mood)
        if "happiness" in m:
            self.happiness *= m.happiness_memory
            expected = expectation(c.lotteries[c.chosen])
            if is_sure(c.lotteries[c.chosen]):
                self.happiness += m.happiness_sure * expected
            else:
                self.happiness += m.happiness_expected * expected
                self.happiness += m.happiness_surprise * (c.outcome - expected) if is_shown else 0
        if "recent_surprises" in m:
            error = learner.appraised(c, c.outcome, is_received=True) - learner.q[c.key]
            self.momentum += m.momentum_rate * ((error if is_shown else 0) - self.momentum)

    def predict(self, chooser, t):
        m, c = self.m, chooser and chooser.choice
        if c:
            self.feel(c, chooser.learner)
        rating = self.tracker.expected(m.either("baseline", "usual_count", "to_report"))
        rating += self.happiness
        rating += sum(x.slope * x.input for x in m.each("rating_input"))
        if "anchoring" in m and not isnan(self.last):
            rating += m.anchoring * (self.last - m.scale_middle)
        if "rating_trend" in m:
            rating += m.trend * ((t - 1) / m.typical_trial - 1)
        if "evidence_confidence" in m:
            evidence = softmax(chooser.logits)[c.offered.index(c.chosen)]
            rating += m.certainty_gain * (evidence - 1 / len(c.offered))
        if "value_confidence" in m:
            rating += m.value_gain * chooser.learner.q[c.key]
        if "margin_confidence" in m:
            rating += m.margin_gain * (chooser.learner.q[c.key] - mean(chooser.learner.values(c)))
        if "time_confidence" in m:
            rating -= m.hesitation * log(c.time / m.typical_time)
        if "recent_outcomes" in m:
            rating += m.mood_weight * self.mood
        if "recent_surprises" in m:
            rating += m.momentum_weight * self.momentum
        if "outcome_forecast" in m:
            rating += m.forecast_weight * self.forecast
        for index, term in enumerate(m.each("shown_value")):
            if not isnan(shown := self.last_shown.get(index, nan)):
                rating += term.shown_share * gap(m, shown, rating)
        if "angle_offset" in m:
            rating += m.angle_offset
        if "target_attraction" in m and not isnan(self.last_target):
            rating += pull(gap(m, self.last_target, m.to_report), m.target_pull, m.target_reach)
        if "answer_attraction" in m and not isnan(self.last):
            rating += pull(gap(m, self.last, m.to_report), m.answer_pull, m.answer_reach)
        sd = m.either("rating_noise", "count_noise", "angle_noise")
        if "set_size_noise" in m:
            sd *= m.items_held**m.noise_growth
        if "update_noise" in m:
            sd += m.update_noise * abs(self.tracker.update)
        return self.answers(rating, sd).numbers()

    def answers(self, expected, sd):
        m = self.m
        answers = Answers([[1, *around(m, [expected], sd)]])
        if "wide_answers" in m:
            answers.add(m.wide_share, around(m, [expected], m.widening * sd))
        if "swaps" in m and m.items_held > 1:
            answers.add(m.swap_rate, around(m, m.distractors, sd))
        if "swaps_by_item" in m:
            swaps = 1 - (1 - m.item_swap_rate) ** (m.items_held - 1)
            answers.add(swaps, around(m, m.distractors, sd))
        if "random_answers" in m:
            answers.add(m.guess_rate)
        if "memory_slots" in m and m.items_held > m.slots:
            answers.add(1 - m.slots / m.items_held)
        if "guesses_by_item" in m:
            answers.add(1 - (1 - m.item_loss_rate) ** (m.items_held - 1))
        if "outcome_matching" in m and not isnan(self.tracker.standing):
            answers.add(m.matching_rate, [0, self.tracker.standing + self.tracker.error])
        if "staying" in m and not isnan(self.last):
            answers.add(m.stay_rate, [0, self.last])
        if "staying_when_close" in m and not isnan(self.last):
            odds = m.stay_odds - m.urge * abs(gap(m, expected, self.last))
            answers.add(sigmoid(odds), [0, self.last])
        return answers

    def end_trial(self, trial):
        m = self.m
        self.tracker.end_trial(trial)
        self.last_target = m.to_report if "angle" in m else nan
        self.last_shown = dict(enumerate(x.shown_later for x in m.each("shown_value")))
        if not isnan(trial.rating):
            self.last = trial.rating
        if "outcome_forecast" in m and not isnan(trial.coming):
            self.forecast += m.forecast_rate * (trial.coming - m.coming_middle - self.forecast)


def predictions(terms, block):
    """Of each choice that was asked and each rating, in turn."""
    stages = [
        Terms([x for x in terms if x.stage == stage and not x.is_of_rating])
        for stage in range(len(block[0].choices))
    ]
    of_rating = Terms([x for x in terms if x.is_of_rating])
    for m in stages:
        m.read(block[0].row)
    choosers, rater = [Chooser(m) for m in stages], Rater(of_rating)
    for t, trial in enumerate(block, 1):
        for m in (*stages, of_rating):
            m.read(trial.row)
        for index, chooser in enumerate(choosers):
            chooser.choice = trial.choices[index]
            chooser.later = choosers[index + 1] if choosers[index + 1 :] else None
        asked = [chooser for chooser in choosers if chooser.choice]
        for chooser in asked:
            yield chooser.predict()
        if of_rating.names:
            yield rater.predict(asked[-1] if asked else None, t)
            rater.end_trial(trial)
        for chooser in asked:
            chooser.end_trial()


# Each classic model takes its estimates and printed scales, and a block's choices.
CLASSICS = {}


def classic(function):
    CLASSICS[function.__name__] = function
    return function


def binary(log_odds):
    """From the log odds of the second option."""
    return softmax([0, log_odds])


def by_value(sensitivity, values):
    return softmax([sensitivity * x for x in values])


@classic
def rescorla_wagner(p, choices):
    v = [p.origin] * choices[0].n_options
    for c in choices:
        yield by_value(p.beta, v)
        v[c.chosen] += p.learning_rate * (c.outcome - v[c.chosen])


@classic
def sticky_learner(p, choices):
    # The paper has a free weight for each lag. Here outcomes' fall off, and choices have one lag.
    for t, c in enumerate(choices):
        log_odds = p.stickiness * (2 * choices[t - 1].chosen - 1) if t else 0
        for option, sign in zip(c.options, (-1, 1), strict=True):
            outcomes = [x.outcome for x in reversed(choices[:t]) if x.chosen == option]
            for lag, r in enumerate(outcomes):
                log_odds += sign * p.beta * p.learning_rate * (1 - p.learning_rate) ** lag * r
        yield binary(log_odds)


@classic
def choice_kernel(p, choices):
    q, kernel = np.full(2, p.origin), np.zeros(2)
    for c in choices:
        yield softmax(p.beta * q + p.habit_weight * kernel)
        q[c.chosen] += p.learning_rate * (c.outcome - q[c.chosen])
        kernel += p.habit_rate * (np.eye(2)[c.chosen] - kernel)


@classic
def forgetful_learner(p, choices):
    # The paper frees the strengths of a reward and of none. Here they are beta times the outcome.
    q = [0, 0]
    for c in choices:
        yield binary(q[1] - q[0])
        q[c.chosen] = (1 - p.learning_rate) * q[c.chosen] + p.learning_rate * p.beta * c.outcome
        q[1 - c.chosen] *= 1 - p.unchosen_decay


@classic
def kalman_explorer(p, choices):
    # The paper's means and variances also decay to a centre. Variances are in units of the noise's.
    means, variances = np.full(2, p.origin), np.full(2, p.prior_variance)
    diffusion, bonus = p.learning_rate**2 / (1 - p.learning_rate), p.exploration / p.beta
    for c in choices:
        yield by_value(p.beta, means + bonus * np.sqrt(variances))
        gain = variances[c.chosen] / (variances[c.chosen] + 1)
        means[c.chosen] += gain * (c.outcome - means[c.chosen])
        variances[c.chosen] *= 1 - gain
        variances += diffusion


@classic
def confirmatory_learner(p, choices):
    q = [p.origin] * 2
    for c in choices:
        yield by_value(p.beta, q)
        factual = c.outcome - q[c.chosen]
        q[c.chosen] += (p.learning_rate if factual > 0 else p.disconfirming_rate) * factual
        for other, r in c.forgone.items():
            forgone = r - q[other]
            q[other] += (p.disconfirming_rate if forgone > 0 else p.learning_rate) * forgone


@classic
def win_stay_lose_shift(p, choices):
    # The paper's two parameters are probabilities. Here they are their log odds.
    yield [0.5, 0.5]
    for last in choices[:-1]:
        stay = sigmoid(p.win_stay) if last.outcome > 0 else 1 - sigmoid(p.lose_shift)
        yield [stay if x == last.chosen else 1 - stay for x in last.options]


@classic
def double_update(p, choices):
    # The paper's sigmoid also has a point of indecision.
    v = [0, 0]
    for c in choices:
        yield binary(p.beta * (v[1] - v[0]))
        v[c.chosen] += p.learning_rate * (c.outcome - v[c.chosen])
        v[1 - c.chosen] += p.learning_rate * (-c.outcome - v[1 - c.chosen])


@classic
def pearce_hall(p, choices):
    # The paper's outcomes are 0 or 1, so its surprise needs no span. It has no choices.
    v, alpha, eta = [0, 0], [1, 1], p.surprise_rate
    for c in choices:
        yield by_value(p.beta, v)
        delta = c.outcome - v[c.chosen]
        v[c.chosen] += p.learning_rate * alpha[c.chosen] * delta
        alpha[c.chosen] = eta * abs(delta) / p.span + (1 - eta) * alpha[c.chosen]


@classic
def hidden_markov(p, choices):
    # The paper has normal outcomes, and a threshold for switching. Here there are wins and losses.
    prior, switch, accuracy = 0.5, p.reversal / 2, p.win_odds / (1 + p.win_odds)
    for c in choices:
        yield binary(2 * p.belief_weight * (prior - 0.5))
        likelihood = accuracy if (c.outcome > 0) == (c.chosen == 1) else 1 - accuracy
        posterior = likelihood * prior / (likelihood * prior + (1 - likelihood) * (1 - prior))
        prior = (1 - switch) * posterior + switch * (1 - posterior)


def prospect_valence(p, outcome):
    x = outcome / p.outcome_scale
    return x**p.outcome_curvature if x >= 0 else -p.punishment_weight * (-x) ** p.outcome_curvature


@classic
def pvl_delta(p, choices):
    # The paper's sensitivity is 3 ^ c - 1. Here it is beta * outcome_scale.
    expectancy = np.zeros(4)
    for c in choices:
        yield by_value(p.beta * p.outcome_scale, expectancy)
        error = prospect_valence(p, c.outcome) - expectancy[c.chosen]
        expectancy[c.chosen] += p.learning_rate * error


@classic
def pvl_decay(p, choices):
    # The paper's recency is 1 - learning_rate, and its sensitivity has that rate as a factor.
    expectancy = np.zeros(4)
    for c in choices:
        yield by_value(p.beta * p.outcome_scale * p.learning_rate, expectancy)
        expectancy *= 1 - p.learning_rate
        expectancy[c.chosen] += prospect_valence(p, c.outcome)


@classic
def expectancy_valence(p, choices):
    # The paper's sensitivity is (t / 10) ^ c, with no beta, and its w is the attention to losses.
    expectancy, w = np.zeros(4), 1 - p.attention_to_wins
    for t, c in enumerate(choices, 1):
        yield by_value(p.beta * (t / p.typical_trial) ** p.sharpening, expectancy)
        valence = (1 - w) * c.row["gain"] - w * c.row["loss"]
        expectancy[c.chosen] += p.learning_rate * (valence - expectancy[c.chosen])


@classic
def value_and_frequency(p, choices):
    # ORL picks rates by the outcome's sign, updates other decks' frequencies, and resets the trace.
    value, frequency, trace = np.zeros((3, 4))
    for c in choices:
        yield softmax(p.beta * value + p.frequency_weight * frequency + p.habit_weight * trace)
        error = c.outcome - value[c.chosen]
        value[c.chosen] += (p.learning_rate if error >= 0 else p.negative_rate) * error
        sign = 1 if c.outcome > 0 else -1  # the paper's is 0 for an outcome of 0
        frequency[c.chosen] += p.learning_rate * (sign - frequency[c.chosen])
        trace += p.habit_rate * (np.eye(4)[c.chosen] - trace)


@classic
def pavlovian_go_nogo(p, choices):
    q, v = np.zeros((4, 2)), np.zeros(4)
    rho, go_bias, pi = p.beta, -p.bias_nogo, p.pavlovian / p.beta
    for c in choices:
        weights = q[c.state].copy()
        weights[p.go] += go_bias + pi * v[c.state]
        yield [x * (1 - p.lapse) + p.lapse / 2 for x in softmax(weights)]
        q[c.state, c.chosen] += p.learning_rate * (rho * c.outcome - q[c.state, c.chosen])
        v[c.state] += p.learning_rate * (rho * c.outcome - v[c.state])


@classic
def gain_loss_learner(p, choices):
    # The paper's beta is a temperature, and so one over this one.
    q = defaultdict(float)
    for c in choices:
        yield by_value(p.beta, [q[stimulus] for stimulus in c.stimuli])
        if not isnan(c.outcome):
            error = c.outcome - q[c.key]
            q[c.key] += p.learning_rate * max(error, 0) + p.negative_rate * min(error, 0)


def two_step(p, choices, w, beta_1, alpha_1, eligibility):
    # The paper picks one of two known tables of transitions. Here they are counted.
    q_td, q_2, counts, repeat = np.zeros(2), np.zeros((3, 2)), np.ones((2, 3)), np.zeros(2)
    for first, second in zip(choices[::2], choices[1::2], strict=True):
        q_mb = counts / counts.sum(axis=1, keepdims=True) @ q_2.max(axis=1)
        q_net = w * q_mb + (1 - w) * q_td
        yield by_value(beta_1, q_net + p.stickiness_1 / beta_1 * repeat)
        yield by_value(p.beta_2, q_2[second.state])
        delta_1 = q_2[second.state, second.chosen] - q_td[first.chosen]
        delta_2 = second.outcome - q_2[second.state, second.chosen]
        q_td[first.chosen] += alpha_1 * delta_1 + alpha_1 * eligibility * delta_2
        q_2[second.state, second.chosen] += p.learning_rate_2 * delta_2
        counts[first.chosen, second.state] += 1
        repeat = np.eye(2)[first.chosen]


@classic
def model_free_two_step(p, choices):
    return two_step(p, choices, 0, p.beta_1, p.learning_rate_1, p.eligibility_1)


@classic
def model_based_two_step(p, choices):
    return two_step(p, choices, 1, p.planning_1, 0, 0)


@classic
def hybrid_two_step(p, choices):
    beta_1 = p.planning_1 + p.beta_1
    return two_step(p, choices, p.planning_1 / beta_1, beta_1, p.learning_rate_1, p.eligibility_1)


@classic
def learning_and_memory(p, choices):
    # The paper's memory decays to 1 / n, has a free beta, knows the set size, and earns its weight.
    q, memory = np.zeros((2, 4, 2))
    for t, c in enumerate(choices, 1):
        set_size = len({x.state for x in choices[:t]})
        w = p.memory_weight * min(1, p.capacity / set_size)
        policy = mixed(by_value(p.beta, q[c.state]), by_value(50, memory[c.state]), w)
        yield [(1 - p.lapse) * x + p.lapse / 2 for x in policy]
        q[c.state, c.chosen] += p.learning_rate * (c.outcome - q[c.state, c.chosen])
        memory *= 1 - p.memory_decay
        memory[c.state, c.chosen] = 1 if c.outcome > 0 else -p.error_memory  # the paper's is 0


def by_theory(p, choices, theory):
    """The papers give a value and, but for Vincent's, no noise. Here a softmax follows."""
    for c in choices:
        lotteries = [in_typical_amounts(p, c, x) for x in c.options]
        yield by_value(p.sensitivity, map(theory, lotteries, c.delays))


@classic
def expected_utility(p, choices):
    # The theory leaves the utility open. Here it is a power, mirrored for losses.
    def theory(lottery, delay):
        return sum(chance * signed_power(x, p.curvature) for x, chance in lottery)

    return by_theory(p, choices, theory)


@classic
def mean_variance(p, choices):
    # The paper weighs the mean against the variance. Here it is against the SD.
    def theory(lottery, delay):
        amounts, chances = np.transpose(lottery)
        sd = sqrt(np.cov(amounts, aweights=chances, ddof=0))
        return np.average(amounts, weights=chances) - p.risk_aversion * sd

    return by_theory(p, choices, theory)


@classic
def weighted_utility(p, choices):
    # The paper raises the odds to a power. That is the printed weight for two outcomes only.
    def theory(lottery, delay):
        amounts, chances = np.transpose(lottery)
        weights = chances**p.distortion
        if len(lottery) <= 2:
            weights /= weights + (1 - chances) ** p.distortion
        return np.average([signed_power(x, p.curvature) for x in amounts], weights=weights)

    return by_theory(p, choices, theory)


@classic
def prospect_theory(p, choices):
    # The paper gives losses a curvature and a weighting of their own.
    def side(ranked):
        value = reached = 0
        for x, chance in ranked:
            weight = inverse_s(reached + chance, p.gamma) - inverse_s(reached, p.gamma)
            value += weight * abs(x) ** p.curvature
            reached += chance
        return value

    def theory(lottery, delay):
        gains = side(sorted((pair for pair in lottery if pair[0] > 0), reverse=True))
        return gains - p.loss_aversion * side(sorted(pair for pair in lottery if pair[0] < 0))

    return by_theory(p, choices, theory)


@classic
def hyperbolic(p, choices):
    k = exp(p.log_discount_rate)
    return by_theory(p, choices, lambda lottery, d: expectation(lottery) / (1 + k * d))


@classic
def hyperbolic_with_magnitude(p, choices):
    # The paper has a probit with lapses, amounts in their own unit, and m = -magnitude_slope.
    def theory(lottery, delay):
        amount, m = expectation(lottery), -p.magnitude_slope
        return amount / (1 + exp(m * log(amount) + p.log_discount_rate) * delay)

    return by_theory(p, choices, theory)


@classic
def exponential(p, choices):
    k = exp(p.log_impatience)
    return by_theory(p, choices, lambda lottery, d: expectation(lottery) * exp(-k * d))


@classic
def quasi_hyperbolic(p, choices):
    beta, delta = p.future_weight, exp(-exp(p.log_impatience))

    def theory(lottery, delay):
        return expectation(lottery) * (beta * delta**delay if delay else 1)

    return by_theory(p, choices, theory)


@classic
def itch(p, choices):
    # The paper's weights may have either sign. Its intercept is -sooner_bias.
    for c in choices:
        (x_1, x_2), (t_1, t_2) = map(expectation, c.lotteries), c.delays
        yield binary(
            -p.sooner_bias
            + p.sensitivity / p.typical_amount * (x_2 - x_1)
            + p.relative_amount * (x_2 - x_1) / mean([x_1, x_2])
            - p.delay_weight * (t_2 - t_1)
            - p.relative_delay * (t_2 - t_1) / mean([t_1, t_2])
        )


@classic
def equal_weights(p, choices):
    # The paper standardises each attribute by its SD. Here it is by its range.
    for c in choices:
        yield by_value(p.attribute_beta, np.divide(c.attributes, p.attribute_ranges).sum(axis=1))


@classic
def naive_bayes(p, choices):
    # The paper's cues are 0 or 1, and the option with more evidence is always taken.
    for c in choices:
        evidence = [log(validity / (1 - validity)) for validity in c.stated]
        yield by_value(p.attribute_beta, np.divide(c.attributes, p.attribute_ranges) @ evidence)


@classic
def rl_diffusion(p, choices):
    v = [p.origin] * 2
    for c in choices:
        yield [p.beta * (v[1] - v[0]), p.boundary, 0.5, p.delay]
        v[c.chosen] += p.learning_rate * (c.outcome - v[c.chosen])


@classic
def rl_diffusion_over_time(p, choices):
    # The paper's boundary follows (t / 10) ^ bp, with t counted for each pair of stimuli.
    v = [p.origin] * 2
    for t, c in enumerate(choices, 1):
        boundary = p.boundary * (t / p.typical_trial) ** p.boundary_change
        yield [p.beta * (v[1] - v[0]), boundary, 0.5, p.delay]
        error = c.outcome - v[c.chosen]
        v[c.chosen] += (p.learning_rate if error > 0 else p.negative_rate) * error


@classic
def rl_diffusion_with_magnitude(p, choices):
    # The paper's drift saturates along a sigmoid. Here it is along d / (1 + saturation * |d|).
    q = [p.origin] * 2
    for c in choices:
        d = p.beta * (q[1] - q[0])
        boundary = exp(log(p.boundary) + p.value_caution * mean(q))
        yield [d / (1 + p.saturation * abs(d)), boundary, 0.5, p.delay]
        for option, feedback in {c.chosen: c.outcome, **c.forgone}.items():
            error = feedback - q[option]
            q[option] += (p.learning_rate if error > 0 else p.negative_rate) * error


@classic
def rl_race(p, choices):
    # With more than two options, the paper races each ordered pair. Here each option's are pooled.
    n = choices[0].n_options
    q, w_d, w_s = np.full(n, p.origin), p.beta / n, p.value_urgency / n
    for c in choices:
        drifts = [p.urgency + w_d * sum(own - q) + w_s * sum(q) for own in q]
        yield [*drifts, p.race_boundary, p.race_delay]
        q[c.chosen] += p.learning_rate * (c.outcome - q[c.chosen])


def recalled(sd, items, swaps=0, guesses=0):
    """Weights of the target, the other items and guesses that sum to one, as the papers have."""
    kappa = (180 / pi / sd) ** 2
    target, *others = (x for x in items if not isnan(x))
    swapped = [swaps, kappa, *others] if others and swaps else []
    return [guesses, 1 - guesses - (swaps if others else 0), kappa, target, *swapped]


def items_in(row):
    return [row["target"], *row["others"]]


@classic
def memory_and_guesses(p, rows):
    for row in rows:
        yield recalled(p.angle_noise, items_in(row), guesses=p.guess_rate)


@classic
def three_part_mixture(p, rows):
    for row in rows:
        yield recalled(p.angle_noise, items_in(row), (1 - p.guess_rate) * p.swap_rate, p.guess_rate)


@classic
def slot_memory(p, rows):
    for row in rows:
        in_memory = (1 - p.guess_rate) * min(1, p.slots / row["set_size"])
        yield recalled(p.angle_noise, items_in(row), guesses=1 - in_memory)


@classic
def resource_memory(p, rows):
    for row in rows:
        size = row["set_size"]
        swaps = (1 - p.guess_rate) * (1 - (1 - p.item_swap_rate) ** (size - 1))
        yield recalled(p.angle_noise * size**p.noise_growth, items_in(row), swaps, p.guess_rate)


@classic
def serial_dependence(p, rows):
    width = 1 / (sqrt(2) * p.target_reach)
    for before, row in zip([rows[0], *rows], rows, strict=False):
        x = (before["target"] - row["target"] + 180) % 360 - 180
        bias = x * p.target_pull * width * sqrt(2) / exp(-0.5) * exp(-((width * x) ** 2))
        yield recalled(p.angle_noise, [row["target"] + bias], guesses=p.guess_rate)


def tracked(p, rows, rate_at, stays=None):
    yield [0, 1, p.rating_noise, p.baseline]
    for row in rows[:-1]:
        error = row["reward"] - row["guess"]
        update = rate_at(error, row["noise"]) * error
        moving = [p.rating_noise + p.update_noise * abs(update), row["guess"] + update]
        stay = stays(update) if stays else 0
        yield [0, 1 - stay, *moving, *([stay, 0, row["guess"]] if stays else [])]


def reduced_bayesian(p):
    tau = 0.5

    def rate_at(error, sd):
        nonlocal tau
        total = sd**2 / (1 - tau)
        stable = exp(-(error**2) / (2 * total)) / sqrt(2 * pi * total)
        odds = p.hazard / (1 - p.hazard) * (1 / p.scale_span / stable) ** p.change_sensitivity
        omega = odds / (1 + odds)
        rate = omega + (1 - omega) * p.uncertainty_share * tau
        variance = omega * sd**2 + (1 - omega) * tau * sd**2
        variance += omega * (1 - omega) * (error * (1 - tau)) ** 2
        tau = variance / (variance + sd**2)
        return p.tracking_rate + (1 - p.tracking_rate) * rate

    return rate_at


@classic
def delta_tracker(p, rows):
    return tracked(p, rows, lambda error, sd: p.tracking_rate)


@classic
def change_point_tracker(p, rows):
    return tracked(p, rows, reduced_bayesian(p))


@classic
def satisficing_tracker(p, rows):
    return tracked(p, rows, reduced_bayesian(p), lambda x: sigmoid(p.stay_odds - p.urge * abs(x)))
