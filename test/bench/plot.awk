# Draws sweep.tsv as SVG: a panel for each transport and kind of work, with logarithmic axes.

function x_of(bytes) { return left + width * log(bytes / 8) / log(4194304 / 8) }
function y_of(time) { return top + height * (1 - log(time / 0.1) / log(10000 / 0.1)) }
function text(x, y, anchor, words) { printf "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, words }
function line(points, style) { printf "<polyline points=\"%s\" fill=\"none\" %s/>\n", points, style }

function label_of(name,   parts) {
  if (name !~ /^[0-9]/) return name
  split(name, parts, " ")
  return "dapl-ng" (parts[1] > 1 ? ", " parts[1] " segments" : "") (parts[2] > 1 ? ", " parts[2] " connections" : "")
}

function style_of(name) {
  if (name ~ /^UCX/) return "stroke=\"#d55e00\" stroke-width=\"2\""
  if (name ~ /^libfabric/) return "stroke=\"#009e73\" stroke-width=\"2\""
  if (name == "1 1") return "stroke=\"#0072b2\" stroke-width=\"2\""
  if (name ~ / 1$/) return "stroke=\"#56b4e9\""
  return "stroke=\"#000\" stroke-dasharray=\"" (name ~ / 9$/ ? "1 3" : "5 3") "\""
}

function draw_panel(transport, kind, title,   step, place, count, point, points) {
  text(left + width / 2, top - 8, "middle", transport ": " title)
  for (step = 0.1; step < 20000; step *= 10) {
    line(left "," y_of(step) " " left + width "," y_of(step), "stroke=\"#ddd\"")
    text(left - 4, y_of(step) + 4, "end", step " µs")
  }
  for (step = 8; step <= 4194304; step *= 16) {
    line(x_of(step) "," top " " x_of(step) "," top + height, "stroke=\"#ddd\"")
    text(x_of(step), top + height + 14, "middle", step < 1024 ? step " B" : step / 1024 " KiB")
  }
  for (place = 1; place <= series_count; ++place) {
    points = ""
    count = split(samples[transport, kind, names[place]], point, " ")
    for (step = 1; step < count; step += 2) points = points sprintf("%.1f,%.1f ", x_of(point[step]), y_of(point[step + 1]))
    if (count > 0) line(points, style_of(names[place]))
  }
}

{
  if (!seen[$3]++) names[++series_count] = $3
  samples[$1, $2, $3] = samples[$1, $2, $3] " " $4 " " $5
}

END {
  width = 260
  height = 230
  split("shm tcp", transports, " ")
  split("send-latency write-to-poller send-stream", kinds, " ")
  split("send ping-pong, one way|write ping-pong, one way|stream, for each send", titles, "|")
  print "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 1010 620\" font-family=\"sans-serif\" font-size=\"11\">"
  print "<rect width=\"1010\" height=\"620\" fill=\"#fff\"/>"
  for (row = 1; row <= 2; ++row) {
    for (column = 1; column <= 3; ++column) {
      left = 330 * column - 265
      top = 285 * row - 255
      draw_panel(transports[row], kinds[column], titles[column])
    }
  }
  for (entry = 1; entry <= series_count; ++entry) {
    left = 175 * entry - 155
    line(left ",596 " left + 22 ",596", style_of(names[entry]))
    text(left + 26, 600, "start", label_of(names[entry]))
  }
  print "</svg>"
}
