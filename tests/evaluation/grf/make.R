# Writes rows.csv and rate.csv with grf 2.6.1: Rscript make.R
set.seed(1)
n <- 2000
x <- rnorm(n)
rows <- round(data.frame(
  score = 1 + x + 2 * rnorm(n) * exp(x / 4),
  smooth = x + rnorm(n) / 2, tied = round(x), useless = rnorm(n), reversed = -x
), 3)
write.csv(rows, "rows.csv", row.names = FALSE, quote = FALSE)
rates <- lapply(names(rows)[-1], function(name) {
  rate <- grf::rank_average_treatment_effect.fit(
    rows$score, rows[[name]], target = "QINI", q = 1:20 / 20, R = 5000
  )
  data.frame(name, qini = rate$estimate, error = rate$std.err, toc = t(rate$TOC$estimate))
})
write.csv(do.call(rbind, rates), "rate.csv", row.names = FALSE, quote = FALSE)
