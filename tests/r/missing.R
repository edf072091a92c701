# Rubin's rules, by mice, on imputations that the tests make.
suppressMessages({library(mice); library(survival)})
long <- read.csv("long.csv", stringsAsFactors = TRUE)
parts <- split(long, long$m)
tight <- glm.control(1e-15, 200)

# glm keeps the weights of its last step but one, so it is started again from its own answer.
settled <- function(formula, family) function(d) {
  glm(formula, family, d, start = coef(glm(formula, family, d, control = tight)), control = tight)
}
fitters <- list(
  gaussian = function(d) lm(y ~ a + b + g, d),
  binomial = settled(yes ~ a + b + g, binomial()),
  cox = function(d) coxph(Surv(days, died) ~ a + b + g, d, eps = 1e-13, toler.chol = 1e-15)
)
answers <- lapply(fitters, function(fitter) {
  pooled <- pool(as.mira(lapply(parts, fitter)))
  figures <- summary(pooled, conf.int = TRUE)
  list(
    estimate = figures$estimate, std_error = figures$std.error, df = figures$df,
    p = figures$p.value, lower = figures[["2.5 %"]], fmi = pooled$pooled$fmi
  )
})

# Li, Raghunathan and Rubin's statistic for the two levels of g.
fits <- lapply(parts, fitters$gaussian)
draws <- sapply(fits, function(fit) coef(fit)[4:5])
within <- Reduce(`+`, lapply(fits, function(fit) vcov(fit)[4:5, 4:5])) / length(fits)
increase <- (1 + 1 / length(fits)) * sum(diag(cov(t(draws)) %*% solve(within))) / 2
answers$f_of_g <- mahalanobis(rowMeans(draws), 0 * 1:2, within) / (2 * (1 + increase))
cat(jsonlite::toJSON(answers, digits = NA, auto_unbox = TRUE))
