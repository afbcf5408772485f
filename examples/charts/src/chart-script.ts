/**
 * Adds up a CSV file's last column for each label, and draws the totals as bars. It is in awk, which
 * every Linux has. With `--sandbox-folders`, it could as well be Python with matplotlib.
 */
export const CHART_SCRIPT = String.raw`
function escape(text) {
  gsub(/&/, "\\&amp;", text)
  gsub(/</, "\\&lt;", text)
  return text
}

function draw(line) { print line > "chart.svg" }

BEGIN { FS = "," }
{ sub(/\r$/, "") }
NR == 1 || $0 == "" { next }

NF < 2 || $NF !~ /^ *[0-9]+(\.[0-9]+)? *$/ {
  problem = "Line " NR " must be a label and a number that is 0 or more, such as: tea,12"
  exit
}

{
  label = $0
  sub(/,[^,]*$/, "", label)
  gsub(/^"|"$/, "", label)
  if (!(label in total)) labels[++count] = label
  total[label] += $NF
  if (total[label] > most) most = total[label]
}

END {
  if (!problem && !count) problem = "It has no rows below its header."
  if (problem) {
    print problem
    exit 1
  }
  draw(sprintf("<svg xmlns='http://www.w3.org/2000/svg' width='680' height='%d'", count * 28 + 8))
  draw("font-family='sans-serif' font-size='14' style='background:white'>")
  for (row = 1; row <= count; row++) {
    label = labels[row]
    y = row * 28 - 20
    width = most ? 400 * total[label] / most : 0
    draw(sprintf("<text x='170' y='%d' text-anchor='end'>", y + 15) escape(label) "</text>")
    draw(sprintf("<rect x='180' y='%d' width='%d' height='20' fill='steelblue'/>", y, width))
    draw(sprintf("<text x='%d' y='%d'>%s</text>", 186 + width, y + 15, total[label]))
  }
  draw("</svg>")
}
`;
