# Read data sets (n, pi1, then n p-values and n true local FDRs, as doubles) from a file, and print
# a line for each: the error in pi1 and the mean absolute error of the local FDR, for each peer.
arguments <- commandArgs(trailingOnly = TRUE)
peers <- list(
  qvalue = function(p) with(qvalue::qvalue(p), list(pi0, lfdr)),
  fdrtool = function(p) {
    fit <- fdrtool::fdrtool(p, statistic = "pvalue", plot = FALSE, verbose = FALSE)
    list(fit$param[, "eta0"], fit$lfdr)
  },
  ashr = function(z) {
    fit <- ashr::ash(z, rep(1, length(z)))
    list(ashr::get_pi0(fit), ashr::get_lfdr(fit))
  }
)[arguments[-1]]

input <- file(arguments[1], "rb")
while (length(header <- readBin(input, "double", 2))) {
  statistics <- readBin(input, "double", header[1])
  truth <- readBin(input, "double", header[1])
  for (peer in peers) {
    fit <- tryCatch(suppressWarnings(peer(statistics)), error = function(e) list(NaN, NaN))
    cat(1 - fit[[1]] - header[2], mean(abs(fit[[2]] - truth)), "")
  }
  cat("\n")
}
close(input)
