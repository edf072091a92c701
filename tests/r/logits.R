library(survival)
rows <- read.csv("table.csv", stringsAsFactors = TRUE)
rows$grade <- ordered(rows$grade)
some <- "x0 + x2 + x3 + group"
every <- reformulate(c(paste0("x", 0:7), "group"))
new <- rows[1:5, ]
tight <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 50)

cox <- function(left, more = "", ties = "efron", weighted = FALSE) {
  rows$w <- if (weighted) rows$w else 1
  formula <- as.formula(paste(left, "~", some, more))
  fit <- coxph(formula, rows, w, ties = ties, robust = FALSE, control = tight, model = TRUE)
  clustered <- coxph(formula, rows, w, ties = ties, cluster = family, control = tight)
  curves <- sapply(1:5, function(i) {
    summary(survfit(fit, new[i, ], se.fit = FALSE), times = c(0.5, 3, 10.5, 25), extend = TRUE)$surv
  })
  list(
    estimate = unname(coef(fit)), error = unname(sqrt(diag(vcov(fit)))), loglik = fit$loglik[2],
    bic = BIC(fit), c_index = unname(fit$concordance["concordance"]),
    trends = unname(cox.zph(fit)$table[, "chisq"]), survival = t(curves),
    clustered = unname(sqrt(diag(vcov(clustered))))
  )
}

ordinal <- function(more = "", weighted = FALSE) {
  rows$w <- if (weighted) rows$w else 1
  formula <- as.formula(paste("grade ~", some, more))
  fit <- suppressWarnings(MASS::polr(formula, rows, w, Hess = TRUE, control = list(reltol = 1e-15)))
  order <- c(names(fit$zeta), names(coef(fit)))
  list(
    estimate = unname(c(-fit$zeta, coef(fit))), error = unname(sqrt(diag(vcov(fit)))[order]),
    loglik = -deviance(fit) / 2, aic = AIC(fit), probabilities = unname(fitted(fit)[1:5, ])
  )
}

multinomial <- function(weighted = FALSE) {
  rows$w <- if (weighted) rows$w else 1
  fit <- nnet::multinom(
    as.formula(paste("kind ~", some)), rows, w,
    Hess = TRUE, reltol = 1e-15, maxit = 1000, trace = FALSE
  )
  list(
    estimate = c(coef(fit)), error = c(summary(fit)$standard.errors), loglik = -deviance(fit) / 2,
    aic = AIC(fit), probabilities = unname(fitted(fit)[1:5, ])
  )
}

paths <- function(empty, full, size) {
  walk <- function(start, direction, k) {
    capture.output(steps <- step(start, every, direction = direction, k = k, trace = 0)$anova$Step)
    as.list(sub("[+-] +[+]?", "", steps[-1]))
  }
  list(
    forward = walk(empty, "forward", 2), backward = walk(full, "backward", 2),
    stepwise = walk(empty, "both", log(size))
  )
}

cat(jsonlite::toJSON(list(
  cox = list(
    efron = cox("Surv(time, status)"),
    breslow = cox("Surv(time, status)", ties = "breslow"),
    strata = cox("Surv(time, status)", "+ strata(site)"),
    offset = cox("Surv(time, status)", "+ offset(o)"),
    weights = cox("Surv(time, status)", weighted = TRUE),
    entry = cox("Surv(entry, time, status)"),
    all = cox("Surv(entry, time, status)", "+ strata(site)", weighted = TRUE),
    all_breslow = cox("Surv(entry, time, status)", "+ strata(site)", "breslow", TRUE)
  ),
  ordinal = list(plain = ordinal(), weights = ordinal(weighted = TRUE), offset = ordinal("+ offset(o)")),
  multinomial = list(plain = multinomial(), weights = multinomial(TRUE)),
  paths = list(
    cox = paths(
      coxph(Surv(time, status) ~ 1, rows),
      coxph(update(every, Surv(time, status) ~ .), rows), sum(rows$status)
    ),
    ordinal = paths(
      MASS::polr(grade ~ 1, rows), MASS::polr(update(every, grade ~ .), rows), nrow(rows)
    ),
    multinomial = paths(
      nnet::multinom(kind ~ 1, rows, trace = FALSE),
      nnet::multinom(update(every, kind ~ .), rows, trace = FALSE), nrow(rows)
    )
  )
), digits = 10, auto_unbox = TRUE))
