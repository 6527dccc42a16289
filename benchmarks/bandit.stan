// The learner of tests/gold/model.py in a population, as hBayesDM would write it: non-centred, and
// differentiated by Stan. Its parameters are rate_gain, rate_loss, beta, stickiness, decay and bias.
data {
  int n_people;
  int n_trials;
  array[n_people, n_trials] int choice;
  array[n_people, n_trials] int reward;
  matrix[n_people, 3] design;
  vector[6] low;
  vector[6] high;
}
parameters {
  matrix[6, 3] coefficient;
  vector<lower=0>[6] spread;
  cholesky_factor_corr[6] root;
  matrix[6, n_people] z;
}
transformed parameters {
  matrix[6, n_people] logits = coefficient * design' + diag_pre_multiply(spread, root * z);
  matrix[6, n_people] own = rep_matrix(low, n_people) + diag_pre_multiply(high - low, inv_logit(logits));
}
model {
  to_vector(coefficient) ~ normal(0, 3);
  spread ~ normal(0, 2.5);
  root ~ lkj_corr_cholesky(2);
  to_vector(z) ~ std_normal();
  for (i in 1:n_people) {
    array[2] real value = {0, 0};  // less 0.5
    real kept = 1 - own[5, i];
    vector[n_trials] gap;
    vector[n_trials] last;
    for (t in 1:n_trials) {
      int c = choice[i, t] + 1;
      gap[t] = value[2] - value[1];
      last[t] = t == 1 ? 0 : 2 * choice[i, t - 1] - 1;
      value[c] = fma(own[2 - reward[i, t], i], reward[i, t] - 0.5 - value[c], value[c]);
      value[3 - c] *= kept;
    }
    choice[i] ~ bernoulli_logit(own[3, i] * gap + own[4, i] * last + own[6, i]);
  }
}
generated quantities {
  matrix[6, 6] correlation = multiply_lower_tri_self_transpose(root);
}
