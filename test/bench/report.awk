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

function verdict(target, ratio,   parts) {
  if (split(target, parts, " ") < 2) return ""
  return (parts[1] == "<=" ? ratio <= parts[2] + 0 : ratio >= parts[2] + 0) ? "met" : "missed"
}

{
  if (++count[$1] == 1) names[++rows] = $1
  units[$1] = $2
  targets[$1] = $3
  peers[$1] = $5
  insert("ours", $1, in_unit($4, $2))
  insert("theirs", $1, in_unit($6, $2))
  insert("ratio", $1, in_unit($4, $2) / in_unit($6, $2))
}

END {
  printf "\n%-27s %-12s %8s %8s  %-16s %5s  %-11s %s\n", "work", "unit", "dapl-ng", "peer", "", "ratio", "spread", "target"
  print "[" >json
  for (place = 1; place <= rows; ++place) {
    row = names[place]
    ours = quantile("ours", row, 0.5)
    theirs = quantile("theirs", row, 0.5)
    ratio = quantile("ratio", row, 0.5)
    low = quantile("ratio", row, 0.25)
    high = quantile("ratio", row, 0.75)
    printf "%-27s %-12s %8.4g %8.4g  %-16s %5.2f  %4.2f-%-6.2f %-7s %s\n", row, units[row], ours, theirs, peers[row], ratio,
      low, high, targets[row], verdict(targets[row], ratio)
    printf "  {\"work\": \"%s\", \"unit\": \"%s\", \"ours\": %g, \"peer\": \"%s\", \"theirs\": %g, \"ratio\": %g, " \
      "\"spread\": [%g, %g], \"target\": \"%s\", \"verdict\": \"%s\"}%s\n", row, units[row], ours, peers[row], theirs, ratio,
      low, high, targets[row], verdict(targets[row], ratio), (place < rows ? "," : "") >json
  }
  print "]" >json
}
