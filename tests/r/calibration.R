risks <- read.csv("risks.csv")
figures <- rms::val.prob(logit = risks$eta, y = risks$y, pl = FALSE)
large <- glm(y ~ 1, binomial, risks, offset = eta, control = list(epsilon = 1e-14))
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = NA, list(
  auc = figures[["C (ROC)"]], brier = figures[["Brier"]],
  calibration_slope = figures[["Slope"]], calibration_intercept = figures[["Intercept"]],
  calibration_in_the_large = unname(coef(large))
)))
