package main

import (
	"fmt"
	"html"
)

// bar is how many times faster than the Python tap one scan was.
type bar struct {
	label string
	times float64
}

func drawChart(bars []bar) []byte {
	const left, width, top, pitch = 250, 400, 44, 24
	longest := 1.0
	for _, b := range bars {
		longest = max(longest, b.times)
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-weight="bold">Scans into a pipe: times as fast as the Python tap</text>
`, left+width+60, top+pitch*len(bars)+10)
	for i, b := range bars {
		y, length := top+pitch*i, width*b.times/longest
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="16" fill="#2a7f62"/><text x="%.0f" y="%d">%.0fx</text>`+"\n",
			left-8, y+13, html.EscapeString(b.label), left, y, length, left+length+6, y+13, b.times)
	}
	return append(svg, "</svg>\n"...)
}
