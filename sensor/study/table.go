package study

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"weir/detectors/lazy"
)

const (
	maxMeasures = 256
	maxCells    = 100_000_000
)

// Label says whether a row or a window is known to be anomalous.
type Label int8

// The labels.
const (
	Unlabelled Label = iota - 1
	Normal
	Anomalous
)

var (
	anomalousLabel = lazy.Regexp(`(?i)^(-?[1-9]\d*([.,]0+)?|true|yes|anomal\w*|abnormal|malicious|malware|attack)$`)

	labelName  = lazy.Regexp(`(?i)^(labels?|(is[ _]?)?anomal(y|ous)|class|target|attack|malicious)$`)
	seriesName = lazy.Regexp(`(?i)^(host([ _]?name)?|series|recording|machine|device|server)$`)
	placeName  = lazy.Regexp(`(?i)^(t|ts|time([ _]?stamp)?|date([ _]?time)?|epoch|unix[ _]?time|row|index|id|#|no\.?|unnamed: 0)( *\(.*\))?$`)
	totalsName = lazy.Regexp(`(?i)^((grand |sub)?totals?|sum|average|mean):?$`)
	isoDate    = lazy.Regexp(`^\d{4}-\d\d-\d\d`)
)

func labelOf(cell string) Label {
	switch {
	case isMissing(cell):
		return Unlabelled
	case anomalousLabel().MatchString(cell):
		return Anomalous
	}
	return Normal
}

// Table is rows of measures, in the order of time.
type Table struct {
	// Measures names the columns that are used, and Ignored the others.
	Measures, Ignored []string
	Rows              []Row
	// Filled counts the empty cells, which were given the value above them.
	Filled int
}

// Row is one time step of one series.
type Row struct {
	Series string    `json:"series"`
	Label  Label     `json:"label"`
	Values []float64 `json:"values"`
}

// layout says what a table's columns hold. A column that it lacks is -1.
type layout struct {
	notation
	header        record
	width         int
	measures      []int
	label, series int
}

func (l *layout) name(column int) string {
	return cmp.Or(l.header.cell(column), "column "+strconv.Itoa(column+1))
}

func readTable(s *sheet) (*Table, error) {
	l, err := layoutOf(s)
	if err != nil {
		return nil, err
	}
	t := &Table{}
	err = s.each(func(r record) error {
		switch {
		case slices.Equal(r.cells, l.header.cells) || totalsName().MatchString(r.cells[0]) || l.isNote(r):
			return nil
		case len(r.cells) > l.width:
			return fmt.Errorf("it has %d cells, but the table has %d columns", len(r.cells), l.width)
		case len(t.Rows)*len(l.measures) >= maxCells:
			return fmt.Errorf("a table may have at most %d values", maxCells)
		}
		row := Row{Series: strings.Clone(r.cell(l.series)), Label: labelOf(r.cell(l.label)), Values: make([]float64, len(l.measures))}
		for j, column := range l.measures {
			var ok bool
			if isMissing(r.cell(column)) {
				row.Values[j] = math.NaN()
			} else if row.Values[j], ok = l.number(r.cell(column)); !ok {
				return fmt.Errorf("%.40q in %.40q is not a number like the others there", r.cell(column), l.name(column))
			}
		}
		t.Rows = append(t.Rows, row)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if l.measures = t.fillGaps(l.measures); len(l.measures) == 0 {
		return nil, errNoNumbers
	}
	for column := range l.width {
		if slices.Contains(l.measures, column) {
			t.Measures = append(t.Measures, l.name(column))
		} else if l.header.cell(column) != "" {
			t.Ignored = append(t.Ignored, l.name(column))
		}
	}
	return t, nil
}

var errNoNumbers = errors.New("it is no flow log, and has no column of numbers but for times and labels")

// layoutOf also takes the header, and what stands above it, off the sheet.
func layoutOf(s *sheet) (*layout, error) {
	l := &layout{notation: notationOf(s.sample), label: -1, series: -1}
	body := s.sample[len(s.sample)/2:]
	for _, r := range body {
		l.width = max(l.width, len(r.cells))
	}
	if l.width > 4*maxMeasures {
		return nil, fmt.Errorf("it has %d columns; at most %d measures can be used", l.width, maxMeasures)
	}
	var numeric []int
	for column := range l.width {
		if numbers, texts := l.kinds(body, []int{column}); numbers > texts {
			numeric = append(numeric, column)
		}
	}
	first := l.findHeader(s.sample, numeric)
	if first == len(s.sample) {
		return nil, errNoNumbers
	}
	if s.sample = s.sample[first:]; len(l.header.cells) == 1 && l.width == 2 && s.reader.Comma == ',' && !strings.Contains(l.header.cells[0], " ") {
		return nil, fmt.Errorf("line %d: the header has one cell, but rows have two; put numbers with a decimal comma in quotes", l.header.line)
	}
	l.width = max(l.width, len(l.header.cells))
	for column := range l.width {
		numbers, texts := l.kinds(body, []int{column})
		switch name, step := l.header.cell(column), l.stepOf(s.sample, column); {
		case labelName().MatchString(name):
			l.label = column
		case seriesName().MatchString(name):
			l.series = column
		case placeName().MatchString(name) && l.falls(s.sample, column):
			return nil, fmt.Errorf("%.40q goes down: sort the rows with the oldest first", name)
		case placeName().MatchString(name) || step > 0 || texts > numbers:
		default:
			l.measures = append(l.measures, column)
		}
	}
	if len(l.measures) > maxMeasures {
		return nil, fmt.Errorf("it has %d measures, over the limit of %d", len(l.measures), maxMeasures)
	}
	return l, nil
}

// isNote tells a line of words amid a table of several columns.
func (l *layout) isNote(r record) bool {
	return l.width > 1 && len(r.cells) == 1 && !strings.ContainsAny(r.cells[0], "0123456789")
}

// kinds counts the cells in some columns that are numbers, and those that are text.
func (l *layout) kinds(rows []record, columns []int) (numbers, texts int) {
	for _, r := range rows {
		for _, column := range columns {
			if _, ok := l.number(r.cell(column)); ok {
				numbers++
			} else if !isMissing(r.cell(column)) {
				texts++
			}
		}
	}
	return numbers, texts
}

// findHeader returns the first row of data. Of the rows above that, the header is the one that names most columns of numbers.
func (l *layout) findHeader(sample []record, numeric []int) (first int) {
	isData := func(i int) bool {
		numbers, texts := l.kinds(sample[i:i+1], numeric)
		return numbers > texts
	}
	most := 0
	for ; first < len(sample) && (!isData(first) || !isData(min(first+1, len(sample)-1)) || countsColumns(sample[first])); first++ {
		_, names := l.kinds(sample[first:first+1], numeric)
		if names > most || names == most && len(l.header.cells) > l.width || countsColumns(sample[first]) {
			l.header, most = sample[first], names
		}
	}
	// Below the header, a row with a number is data with a bad cell. To pass over it would renumber the rows.
	for i := first - 1; i >= 0 && l.header.line > 0 && sample[i].line > l.header.line; i-- {
		if numbers, _ := l.kinds(sample[i:i+1], numeric); numbers > 0 {
			first = i
		}
	}
	return first
}

// countsColumns tells the header 0, 1, 2, … that a table without names is saved with.
func countsColumns(r record) bool {
	cells := r.cells
	if cells[0] == "" {
		cells = cells[1:]
	}
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return len(cells) >= 3 && r.line == 1
}

// stepOf returns by how much a column changes from each row to the next, if that is always the same, as in a row number.
func (l *layout) stepOf(rows []record, column int) (step float64) {
	for i := 1; i < len(rows); i++ {
		before, _ := l.number(rows[i-1].cell(column))
		now, ok := l.number(rows[i].cell(column))
		if !ok || i > 1 && now-before != step {
			return 0
		}
		step = now - before
	}
	return step
}

// falls reports whether a column of numbers or ISO dates mostly goes down.
func (l *layout) falls(rows []record, column int) bool {
	balance := 0
	for i := 1; i < len(rows); i++ {
		before, now := rows[i-1].cell(column), rows[i].cell(column)
		x, _ := l.number(before)
		if y, ok := l.number(now); ok {
			balance += cmp.Compare(x, y)
		} else if isoDate().MatchString(now) {
			balance += cmp.Compare(before, now)
		}
	}
	return balance > len(rows)/2
}

// fillGaps gives an empty cell the value above it in its own series, or else the first there is. It drops
// the columns that are all empty, and returns the others.
func (t *Table) fillGaps(columns []int) (kept []int) {
	for j, column := range columns {
		first := slices.IndexFunc(t.Rows, func(r Row) bool { return !math.IsNaN(r.Values[j]) })
		if first < 0 {
			continue
		}
		last := map[string]float64{}
		for _, r := range slices.Backward(t.Rows) {
			if !math.IsNaN(r.Values[j]) {
				last[r.Series] = r.Values[j]
			}
		}
		// This is for a series that never has the measure.
		constant := t.Rows[first].Values[j]
		for _, r := range t.Rows {
			value := r.Values[j]
			if math.IsNaN(value) {
				var known bool
				if value, known = last[r.Series]; !known {
					value = constant
				}
				t.Filled++
			}
			r.Values[len(kept)], last[r.Series] = value, value
		}
		kept = append(kept, column)
	}
	for i := range t.Rows {
		t.Rows[i].Values = t.Rows[i].Values[:len(kept)]
	}
	return kept
}

// values returns the rows of one series. name may be empty if there is only one.
func (t *Table) values(name string) (rows [][]float64, err error) {
	for _, r := range t.Rows {
		if name == "" && !strings.EqualFold(r.Series, t.Rows[0].Series) {
			return nil, fmt.Errorf("it has the rows of several hosts, such as %.40q and %.40q: choose one with --host", t.Rows[0].Series, r.Series)
		}
		if name == "" || strings.EqualFold(r.Series, name) {
			rows = append(rows, r.Values)
		}
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("it has no rows of host %q", name)
	}
	return rows, nil
}
