# Run IHW with its defaults. Usage: Rscript ihw.R LEVEL FILE...
# A file of doubles holds p-values and then their covariate. It is replaced by the adjusted p-values.
arguments <- commandArgs(trailingOnly = TRUE)
invisible(suppressMessages(IHW::ihw(runif(100), runif(100), 0.1)))  # Loads the package.
for (path in arguments[-1]) {
  columns <- matrix(readBin(path, "double", file.size(path) / 8), ncol = 2)
  run <- function() suppressMessages(IHW::ihw(columns[, 1], columns[, 2], as.numeric(arguments[1])))
  cat(system.time(result <- run())[["elapsed"]], "\n")
  writeBin(IHW::adj_pvalues(result), path)
}
