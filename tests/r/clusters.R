# Robust and design-based standard errors of one model, in several families.
suppressMessages({library(sandwich); library(survey)})
options(survey.lonely.psu = "adjust")
d <- read.csv("panel.csv")
model <- function(response) reformulate(c("a", "b", "kind"), response)
tight <- glm.control(1e-15, 200)
errors <- function(covariance) unname(sqrt(diag(covariance)))

# glm keeps the weights of its last step but one, so it is started again from its own answer.
settled <- function(response, family) {
  first <- suppressWarnings(glm(model(response), family, d, control = tight))
  suppressWarnings(glm(model(response), family, d, start = coef(first), control = tight))
}
fits <- list(
  gaussian = lm(model("y"), d),
  weighted = lm(model("y"), d, weights = w),
  binomial = settled("yes", binomial()),
  probit = settled("yes", binomial("probit")),
  poisson = settled("count", poisson()),
  gamma = settled("amount", Gamma("log"))
)
sandwiches <- lapply(fits, function(fit) lapply(list(
  HC0 = vcovHC(fit, "HC0"),
  HC1 = vcovHC(fit, "HC1"),
  HC2 = vcovHC(fit, "HC2"),
  HC3 = vcovHC(fit, "HC3"),
  newey_west = NeweyWest(fit, lag = 3, prewhite = FALSE),
  one_way = vcovCL(fit, d$firm),
  two_way = vcovCL(fit, d[c("firm", "year")])
), errors))
plain <- fits$gaussian
sandwiches$gaussian$jackknife <- errors(vcovCL(plain, d$firm, type = "HC3", cadjust = FALSE))
sandwiches$gaussian$CR2 <- errors(vcovCL(plain, d$firm, type = "HC2"))

designs <- list(
  weights = svydesign(~1, weights = ~w, data = d),
  strata = svydesign(~1, strata = ~region, weights = ~w, data = d),
  clusters = svydesign(~firm, weights = ~w, data = d),
  both = svydesign(~unit, strata = ~region, weights = ~w, data = d, nest = TRUE),
  lonely = svydesign(~firm, strata = ~lonely, weights = ~w, data = d)
)
surveyed <- function(response, family) lapply(designs, function(design) {
  first <- svyglm(model(response), design, family = family, control = tight)
  fit <- do.call(svyglm, list(model(response), design, family = family, start = coef(first)))
  list(estimate = unname(coef(fit)), std_error = errors(vcov(fit)), df = degf(design))
})
surveys <- list(
  gaussian = surveyed("y", gaussian()),
  binomial = surveyed("yes", quasibinomial()),
  poisson = surveyed("count", quasipoisson())
)
cat(jsonlite::toJSON(list(sandwich = sandwiches, survey = surveys), digits = NA, auto_unbox = TRUE))
