suppressMessages({library(glmnet); library(survival)})
answers <- list()
for (shape in c("tall", "wide")) {
  frame <- read.csv(paste0(shape, ".csv"))
  x <- as.matrix(frame[grep("^x", names(frame))])
  for (family in c("gaussian", "binomial", "poisson", "multinomial", "cox")) {
    y <- if (family == "cox") Surv(frame$time, frame$status) else frame[[family]]
    # glmnet rescales a Gaussian response, which changes the meaning of its ridge penalty.
    for (share in if (family == "gaussian") 1 else c(1, 0.5, 0)) {
      penalty <- (if (shape == "tall") 0.03 else 0.12) / max(share, 0.1)
      fit <- glmnet(x, y, family = family, alpha = share, lambda = penalty * c(8, 4, 2, 1),
                    thresh = 1e-18, maxit = 1e7, type.multinomial = "grouped")
      last <- function(beta) unname(beta[, 4])
      slopes <- if (family != "multinomial") last(fit$beta) else
        c(rbind(last(fit$beta$b) - last(fit$beta$a), last(fit$beta$c) - last(fit$beta$a)))
      answers[[length(answers) + 1]] <- list(
        shape = shape, family = family, l1_ratio = share, alpha = penalty, slopes = slopes)
    }
  }
}
frame <- read.csv("tall.csv")
x <- as.matrix(frame[grep("^x", names(frame))])
validated <- lapply(c(gaussian = "gaussian", binomial = "binomial"), function(family) {
  grid <- glmnet(x, frame[[family]], family = family)$lambda
  fit <- cv.glmnet(x, frame[[family]], family = family, lambda = grid, foldid = frame$fold,
                   thresh = 1e-14)
  list(alpha = fit$lambda, cv = fit$cvm, cv_se = fit$cvsd, best = fit$lambda.min,
       simple = fit$lambda.1se)
})
cat(jsonlite::toJSON(list(fits = answers, validated = validated), digits = 10, auto_unbox = TRUE))
