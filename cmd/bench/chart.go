package main

import (
	"fmt"
	"html"
)

// bar is one figure. Those of other tools are grey.
type bar struct {
	label string
	value float64
	ours  bool
}

func drawChart(title, valueFormat string, bars []bar) []byte {
	const width, top, pitch, letter = 400, 44, 24, 7
	longest, left := 1.0, 0
	for _, b := range bars {
		longest, left = max(longest, b.value), max(left, 12+letter*len(b.label))
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-weight="bold">%s</text>
`, left+width+70, top+pitch*len(bars)+10, html.EscapeString(title))
	for i, b := range bars {
		y, length, colour := top+pitch*i, width*b.value/longest, "#9aa3a8"
		if b.ours {
			colour = "#2a7f62"
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			left-8, y+13, html.EscapeString(b.label), left, y, length, colour, float64(left)+length+6, y+13, fmt.Sprintf(valueFormat, b.value))
	}
	return append(svg, "</svg>\n"...)
}
