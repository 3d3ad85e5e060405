package study

import (
	"bytes"
	"fmt"
	"html"
	"math"

	"weir/reassembly/subject"
)

// The parts of one curve's panel, in pixels.
const (
	panelWidth, panelHeight = 960, 260
	left, right             = 56, panelWidth - 48
	top, bottom             = 40, panelHeight - 36
)

// Point is a score at a time or a row.
type Point struct{ At, Score float64 }

// Curve is a score over time.
type Curve struct {
	Title string
	// Points has at least one, in the order of time.
	Points    []Point
	Threshold float64
	// Logarithmic is for positive scores without a bound. Otherwise they are from 0 to 1.
	Logarithmic bool
	// Tick words a time.
	Tick func(at float64) string
}

func (c *Curve) bounds() (low, high float64) {
	low, high = c.Threshold, c.Threshold
	for _, p := range c.Points {
		low, high = min(low, p.Score), max(high, p.Score)
	}
	return low, high
}

// Plot returns an SVG picture with a panel for each curve.
func Plot(curves []Curve) []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="12" fill="#444">`+"\n", panelWidth, panelHeight*len(curves))
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i := range curves {
		fmt.Fprintf(&svg, `<g transform="translate(0 %d)">`+"\n", i*panelHeight)
		curves[i].draw(&svg)
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

// axis returns the scores that get a line, and a function that gives a score's height.
func (c *Curve) axis() (marks []float64, y func(score float64) float64) {
	if !c.Logarithmic {
		return []float64{0, 0.25, 0.5, 0.75, 1}, func(score float64) float64 { return bottom - score*(bottom-top) }
	}
	low, high := c.bounds()
	low, high = low/1.2, high*1.2
	for decade := math.Pow(10, math.Floor(math.Log10(low))); decade < high; decade *= 10 {
		for _, mark := range []float64{decade, 2 * decade, 5 * decade} {
			if low <= mark && mark <= high {
				marks = append(marks, mark)
			}
		}
	}
	return marks, func(score float64) float64 { return bottom - math.Log(score/low)/math.Log(high/low)*(bottom-top) }
}

func (c *Curve) draw(svg *bytes.Buffer) {
	text := func(x, y float64, attributes, words string) {
		fmt.Fprintf(svg, `<text x="%.0f" y="%.0f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(subject.Printable(words)))
	}
	rule := func(y float64, attributes string) {
		fmt.Fprintf(svg, `<path d="M%d %.1fH%d" %s/>`+"\n", left, y, right, attributes)
	}
	text(left, top-14, `font-size="15" font-weight="bold"`, c.Title)
	text(right, top-14, `text-anchor="end" fill="#c0392b"`, fmt.Sprintf("- - - threshold %.2f     ● anomalous", c.Threshold))
	marks, y := c.axis()
	for _, mark := range marks {
		rule(y(mark), `stroke="#e4e4e4"`)
		text(left-8, y(mark)+4, `text-anchor="end"`, fmt.Sprintf("%.4g", mark))
	}
	rule(bottom, `stroke="#888"`)
	const ticks = 6
	first := c.Points[0].At
	span := max(c.Points[len(c.Points)-1].At-first, ticks)
	for i := range ticks + 1 {
		x := left + float64(i)*(right-left)/ticks
		fmt.Fprintf(svg, `<path d="M%.0f %dv5" stroke="#888"/>`+"\n", x, bottom)
		text(x, bottom+20, `text-anchor="middle"`, c.Tick(first+span*float64(i)/ticks))
	}

	// Each column of pixels shows its highest score, so that no peak is lost.
	var columns []Point
	for _, p := range c.Points {
		x := math.Round(left + (p.At-first)/span*(right-left))
		if last := len(columns) - 1; last >= 0 && columns[last].At == x {
			columns[last].Score = max(columns[last].Score, p.Score)
		} else {
			columns = append(columns, Point{x, p.Score})
		}
	}
	svg.WriteString(`<polyline fill="none" stroke="#2563a8" stroke-width="1.2" stroke-linejoin="round" points="`)
	for _, p := range columns {
		fmt.Fprintf(svg, "%.0f,%.1f ", p.At, y(p.Score))
	}
	svg.WriteString(`"/>` + "\n")
	rule(y(c.Threshold), `stroke="#c0392b" stroke-dasharray="6 4"`)
	for _, p := range columns {
		if p.Score > c.Threshold {
			fmt.Fprintf(svg, `<circle cx="%.0f" cy="%.1f" r="2" fill="#c0392b"/>`+"\n", p.At, y(p.Score))
		}
	}
}
