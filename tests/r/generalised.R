# Every model of five terms, each with its own theta or dispersion.
rows <- read.csv("rows.csv")
candidates <- c("a", "b", "c", "d", "g")
subsets <- lapply(0:31, function(bits) candidates[bitwAnd(bits, 2^(0:4)) > 0])
control <- glm.control(epsilon = 1e-13, maxit = 200)
fitters <- list(
  negative_binomial = function(terms) {
    MASS::glm.nb(reformulate(c("1", terms), "count"), rows, control = control)
  },
  gamma = function(terms) glm(reformulate(c("1", terms), "size"), Gamma("log"), rows, control = control)
)
figures <- function(terms, fitter) {
  fit <- fitter(terms)
  list(
    terms = I(terms), aic = AIC(fit), bic = BIC(fit), deviance = deviance(fit),
    null_deviance = fit$null.deviance, theta = c(fit$theta, 0)[1],
    std_errors = I(unname(coef(summary(fit))[, 2])), residual = unname(rstandard(fit)[1])
  )
}
answers <- lapply(fitters, function(fitter) lapply(subsets, figures, fitter))
cat(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = 10))
