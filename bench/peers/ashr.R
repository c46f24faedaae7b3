# Run ash() with its defaults on data sets (n, then n effects and n errors, as doubles) from one
# file. For each, write its seconds, n posterior means and n lfsr to another.
arguments <- commandArgs(trailingOnly = TRUE)
invisible(ashr::ash(rnorm(100), 1))  # Loads the packages.
input <- file(arguments[1], "rb")
output <- file(arguments[2], "wb")
while (length(n <- readBin(input, "double", 1))) {
  beta <- readBin(input, "double", n)
  se <- readBin(input, "double", n)
  seconds <- system.time(fit <- ashr::ash(beta, se))[["elapsed"]]
  writeBin(c(seconds, ashr::get_pm(fit), ashr::get_lfsr(fit)), output)
}
close(input)
close(output)
