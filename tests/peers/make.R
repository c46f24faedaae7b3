# Simulate z-values, and store what qvalue, fdrtool and locfdr make of them, for test_peers.py.
#   cd tests/peers && Rscript make.R
# Debian has r-bioc-qvalue and r-cran-fdrtool; locfdr is on CRAN, and r-locfdr on conda-forge.

# A null is N(mean, sd). Effects are added to it on its own scale, and a share `up` is positive.
designs <- data.frame(
  row.names = c("balanced", "lopsided", "wide"),
  n = c(2000, 2000, 4000),
  pi1 = c(0.2, 0.1, 0.05),
  effect = c(3, 3, 4),
  up = c(0.5, 0.9, 0.5),
  mean = c(0, 0, 0.2),
  sd = c(1, 1, 1.3)
)

simulate <- function(n, pi1, effect, up, mean, sd) {
  shift <- sample(c(0, effect, -effect), n, TRUE, c(1 - pi1, pi1 * up, pi1 * (1 - up)))
  z <- round(rnorm(n, mean + sd * shift, sd), 7)
  at <- function(shift) dnorm(z, mean + sd * shift, sd)
  null <- (1 - pi1) * at(0)
  data.frame(z, true_lfdr = null / (null + pi1 * (up * at(effect) + (1 - up) * at(-effect))))
}

with_known_null <- function(z) {
  p <- 2 * pnorm(-abs(z))
  storey <- qvalue::qvalue(p)
  strimmer <- fdrtool::fdrtool(p, "pvalue", plot = FALSE, verbose = FALSE)
  efron <- locfdr::locfdr(z, nulltype = 0, plot = 0)
  list(
    exact = data.frame(bh = p.adjust(p, "BH"), qvalue_q = storey$qvalues),
    rows = data.frame(
      qvalue_lfdr = storey$lfdr, fdrtool_lfdr = strimmer$lfdr, locfdr_lfdr = efron$fdr
    ),
    fits = data.frame(
      peer = c("qvalue", "fdrtool", "locfdr"),
      pi0 = c(storey$pi0, strimmer$param[, "eta0"], efron$fp0["thest", "p0"]),
      mean = 0, sd = 1, mean_se = NA, sd_se = NA
    )
  )
}

with_empirical_null <- function(z) {
  efron <- locfdr::locfdr(z, plot = 0)
  estimate <- efron$fp0["mlest", ]
  error <- efron$fp0["mleSD", ]
  list(
    rows = data.frame(locfdr_lfdr = efron$fdr),
    fits = data.frame(
      peer = "locfdr", pi0 = estimate[["p0"]], mean = estimate[["delta"]], sd = estimate[["sigma"]],
      mean_se = error[["delta"]], sd_se = error[["sigma"]]
    )
  )
}

set.seed(1, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
fits <- NULL
for (name in rownames(designs)) {
  design <- designs[name, ]
  data <- do.call(simulate, design)
  found <- if (design$sd == 1) with_known_null(data$z) else with_empirical_null(data$z)
  rows <- cbind(data["z"], round(cbind(data["true_lfdr"], found$rows), 4))
  if (!is.null(found$exact)) rows <- cbind(rows, signif(found$exact, 8))
  write.csv(rows[order(rows$z), ], gzfile(paste0(name, ".csv.gz")), row.names = FALSE)
  fits <- rbind(fits, cbind(design = name, true_pi0 = 1 - design$pi1, found$fits))
}
write.csv(fits, "fits.csv", row.names = FALSE, quote = FALSE)

packages <- c("qvalue", "fdrtool", "locfdr")
versions <- vapply(packages, function(name) packageDescription(name)$Version, "")
writeLines(paste(c("R", packages), c(format(getRversion()), versions)), "versions.txt")
