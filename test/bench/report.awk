# Turns the samples of `compare` into a table, and into JSON in the file that `json` names.
#
# A ratio is the median of the ratios within each round, and its spread is their middle half. A virtual
# machine's processors move between caches every few seconds, which changes both sides of a round alike.

function in_unit(figure, unit) {
  return unit == "M/s" ? 1 / figure : unit == "GB/s" ? 1048.576 / figure : figure
}

function insert(series, row, value,   place) {
  for (place = count[row]; place > 1 && sorted[series, row, place - 1] > value; --place)
    sorted[series, row, place] = sorted[series, row, place - 1]
  sorted[series, row, place] = value
}

function quantile(series, row, share) {
  return sorted[series, row, int((count[row] - 1) * share + 0.5) + 1]
}

{
  if (++count[$1] == 1) names[++rows] = $1
  units[$1] = $2
  peers[$1] = $4
  insert("ours", $1, in_unit($3, $2))
  insert("theirs", $1, in_unit($5, $2))
  insert("ratio", $1, in_unit($3, $2) / in_unit($5, $2))
}

END {
  printf "\n%-27s %-12s %8s %8s  %-16s %5s  %s\n", "work", "unit", "dapl-ng", "peer", "", "ratio", "spread"
  print "[" >json
  for (place = 1; place <= rows; ++place) {
    row = names[place]
    ours = quantile("ours", row, 0.5)
    theirs = quantile("theirs", row, 0.5)
    ratio = quantile("ratio", row, 0.5)
    low = quantile("ratio", row, 0.25)
    high = quantile("ratio", row, 0.75)
    printf "%-27s %-12s %8.4g %8.4g  %-16s %5.2f  %4.2f-%4.2f\n", row, units[row], ours, theirs, peers[row], ratio, low, high
    printf "  {\"work\": \"%s\", \"unit\": \"%s\", \"ours\": %g, \"peer\": \"%s\", \"theirs\": %g, \"ratio\": %g, " \
      "\"spread\": [%g, %g]}%s\n", row, units[row], ours, peers[row], theirs, ratio,
      low, high, (place < rows ? "," : "") >json
  }
  print "]" >json
}
