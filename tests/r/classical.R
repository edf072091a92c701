table_of <- function(name) read.csv(paste0(name, ".csv"), stringsAsFactors = TRUE)
terms_of <- function(fit) I(labels(terms(fit)))

whole_fit <- function(data, formula) {
  fit <- lm(formula, table_of(data))
  figures <- summary(fit)
  list(
    data = data, formula = formula, n = nobs(fit), rss = deviance(fit), r2 = figures$r.squared,
    adj_r2 = figures$adj.r.squared, loglik = as.numeric(logLik(fit)), r_aic = AIC(fit),
    r_bic = BIC(fit), f = unname(figures$fstatistic["value"]), coefficients = as.list(coef(fit)),
    standard_errors = as.list(sqrt(diag(vcov(fit))))
  )
}

each_size <- function(data) {
  best <- summary(leaps::regsubsets(y ~ ., table_of(data), nvmax = 99))
  held <- best$which[, -1]
  models <- Map(
    function(size, rss, cp, adj_r2) {
      list(size = size, terms = I(colnames(held)[held[size, ]]), rss = rss, cp = cp, adj_r2 = adj_r2)
    },
    seq_len(nrow(held)), best$rss, best$cp, best$adjr2
  )
  list(data = data, formula = "y ~ .", models = models)
}

walks <- function(data, formula, family = NULL) {
  rows <- table_of(data)
  fitted <- function(text) {
    arguments <- c(list(as.formula(text), data = rows), family = family)
    do.call(if (is.null(family)) "lm" else "glm", arguments)
  }
  full <- fitted(formula)
  plans <- expand.grid(
    direction = c("forward", "backward", "both"), criterion = c("aic", "bic"),
    stringsAsFactors = FALSE
  )
  unname(Map(function(direction, criterion) {
    end <- step(
      if (direction == "backward") full else fitted("y ~ 1"), formula(full), direction = direction,
      k = c(aic = 2, bic = log(nrow(rows)))[[criterion]], trace = 0
    )
    c(list(
      data = data, formula = formula, direction = direction, criterion = criterion,
      terms = terms_of(end), moves = I(as.character(tail(end$anova$Step, -1))),
      step_criterion = I(end$anova$AIC), deviance = deviance(end)
    ), family = family)
  }, plans$direction, plans$criterion))
}

pairs <- "y ~ (x0 + x1 + g + h)^2"
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = NA, list(
  fit = list(whole_fit("numbers", "y ~ ."), whole_fit("mixed", "y ~ .")),
  best_by_size = list(each_size("numbers")),
  step = c(walks("numbers", "y ~ ."), walks("mixed", pairs)),
  glm = c(walks("events", pairs, "binomial"), walks("counts", pairs, "poisson"))
)))
