x <- read.csv("values.csv")$x
fitted <- function(rows, knots) {
  basis <- Hmisc::rcspline.eval(x[1:rows], nk = knots, inclx = TRUE)
  list(rows = rows, knots = knots, fitted = unname(fitted.values(lm(sin(x[1:rows]) ~ basis)))[1:12])
}
cat(jsonlite::toJSON(list(fitted(150, 3), fitted(150, 5), fitted(150, 7), fitted(60, 4)),
                     digits = 12, auto_unbox = TRUE))
