# Time an R package on two-sided p-values. Usage: Rscript baselines.R PACKAGE FILE_OF_DOUBLES
arguments <- commandArgs(trailingOnly = TRUE)
z <- readBin(arguments[2], "double", file.size(arguments[2]) / 8)
run <- switch(arguments[1],
  qvalue = function(p) qvalue::qvalue(p),
  fdrtool = function(p) fdrtool::fdrtool(p, "pvalue", plot = FALSE, verbose = FALSE)
)
invisible(run(runif(1000)))  # Loads the package.
cat(system.time(run(2 * pnorm(-abs(z))))[["elapsed"]])
