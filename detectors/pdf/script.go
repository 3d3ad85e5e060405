package pdf

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A sign is something that obfuscated scripts do. Ordinary ones do each of them too, but not close together.
type sign int

const (
	executes   sign = iota // runs text as code
	decodes                // turns codes into text
	reshapes               // cuts, joins or replaces text
	holdsBlob              // has a long unbroken string, or a long list of numbers
	readsSelf              // reads the document's metadata, annotations or words
	reachesOut             // uses the disk, an attachment or a part of the viewer that has been exploited
	links                  // does what a link or a submit button does
	signs
)

var signOfWord = sync.OnceValue(func() map[string]sign {
	table := map[string]sign{}
	for s, words := range [signs]string{
		executes:   "eval Function addScript",
		decodes:    "unescape fromCharCode fromCodePoint atob decodeURIComponent decodeURI stringFromStream",
		reshapes:   "replace split join reverse substr substring slice charAt charCodeAt concat",
		readsSelf:  "info getAnnots getAnnot getPageNthWord syncAnnotScan getDataObjectContents",
		reachesOut: "openDoc exportDataObject importDataObject saveAs SOAP Net Collab media spell ActiveXObject",
		links:      "launchURL getURL submitForm mailDoc mailMsg",
	} {
		for word := range strings.FieldsSeq(words) {
			table[word] = sign(s)
		}
	}
	return table
})

// exploited are the calls that have had well-known memory faults, and that documents have little other use for.
var exploited = strings.Fields("collectEmailInfo getIcon customDictionaryOpen")

// telling are the names that a script has no honest reason to spell in pieces.
var telling = slices.Concat(unpackers, exploited, strings.Fields("Function constructor launchURL exportDataObject setTimeOut printf"))

var unpackers = []string{"eval", "unescape", "fromCharCode"}

// scriptReader weighs all the scripts of one trigger as one program, since they share their variables.
type scriptReader struct {
	tokens  int
	excerpt string
	// last is the token at which each sign was last seen, or 0, and gap how near each two have come.
	last [signs]int
	gap  [signs][signs]int
	// proof is the first thing seen that only obfuscation explains, and danger the first harmful call.
	proof, danger string

	// generated counts an obfuscator's names.
	executions, generated int
	// These count the letters that are written as escapes and as character codes.
	escapes, codes streak
}

// A streak counts what occurs close together. Ordinary scripts have such things too, but scattered.
type streak struct{ count, at int }

// add reports whether n more at this token make the streak long.
func (s *streak) add(n, at int) bool {
	const long, gap = 4, 7
	if n == 0 {
		return false
	}
	if at-s.at > gap {
		s.count = 0
	}
	s.count, s.at = s.count+n, at
	return s.count >= long
}

// run is the state within one script.
type run struct {
	// recent has the last token first.
	recent [3]jsToken
	// joined is the string literals that + has joined so far, and pieces their number.
	joined []byte
	pieces int
	// subscript is set if the joined string follows the bracket of a member's name.
	subscript bool
	// timed is set if it is a timer's code.
	timed bool
	// member is the token at which a subscript of this or app began, and memberJoined is set if it has a sum.
	member       int
	memberJoined bool
	// numbers is the length of the current list of numbers, and symbols of the current run of brackets and operators.
	numbers, symbols int
}

// startsTimer reports whether the next token is a timer's code. Ordinary scripts give a literal there.
func (state *run) startsTimer() bool {
	name := string(state.recent[1].text)
	return state.recent[0].isMark('(') && (name == "setTimeOut" || name == "setTimeout" || name == "setInterval")
}

func (r *scriptReader) read(source []byte, depth int) {
	if r.excerpt == "" {
		r.excerpt = strings.Join(strings.Fields(string(source[:min(len(source), 80)])), " ")
	}
	var state run
	for lexer := (jsLexer{rest: source}); ; {
		t := lexer.next()
		if state.pieces > 0 && t.kind != jsString && !t.isMark('+') {
			r.readString(&state, t, depth)
		}
		if t.kind == jsEnd {
			return
		}
		r.tokens++
		r.readToken(&state, t)
		state.recent = [...]jsToken{t, state.recent[0], state.recent[1]}
	}
}

func (r *scriptReader) note(s sign) {
	for other, at := range r.last {
		if gap := r.tokens - at + 1; at > 0 && (r.gap[s][other] == 0 || gap < r.gap[s][other]) {
			r.gap[s][other], r.gap[other][s] = gap, gap
		}
	}
	r.last[s] = r.tokens
	r.executions += count(s == executes)
}

func (r *scriptReader) prove(how string) {
	if r.proof == "" {
		r.proof = how
	}
}

func (r *scriptReader) readToken(state *run, t jsToken) {
	r.countNeedless(t.needless)
	if state.symbols++; t.kind != jsMark || bytes.IndexByte([]byte("[]()!+~"), t.text[0]) < 0 {
		state.symbols = 0
	} else if state.symbols == 40 {
		r.prove("code is spelt in brackets and operators")
	}
	if t.kind != jsNumber && !t.isMark(',') && !t.isMark('+') && !t.isMark('-') && !t.isMark('^') {
		state.numbers = 0
	}
	switch t.kind {
	case jsWord:
		r.readWord(state, t)
	case jsNumber:
		r.readNumber(state, t)
	case jsString:
		if state.pieces == 0 {
			before := state.recent[1]
			state.timed = state.startsTimer()
			state.subscript = state.recent[0].isMark('[') && (before.kind == jsWord || before.isMark(']') || before.isMark(')'))
		}
		state.joined, state.pieces = append(state.joined, t.text...), state.pieces+1
	case jsMark:
		r.readMark(state, t)
	case jsEnd, jsPattern:
	}
}

func (r *scriptReader) readMark(state *run, t jsToken) {
	switch before := state.recent[0]; {
	case t.isMark('^') && r.near(reshapes, 12):
		r.note(decodes)
	case t.isMark('[') && before.kind == jsWord && (string(before.text) == "this" || string(before.text) == "app"):
		state.member, state.memberJoined = r.tokens, false
	case state.member == 0:
	case t.isMark('+'):
		state.memberJoined = true
	case t.isMark('(') && before.isMark(']'):
		// this[name]() reaches eval without spelling it.
		if state.memberJoined {
			r.prove("calls a method whose name it puts together")
		} else if r.tokens-state.member > 3 || state.recent[1].kind != jsString {
			r.note(executes)
		}
		state.member = 0
	case before.isMark(']') || t.isMark(';'):
		state.member = 0
	}
}

func (r *scriptReader) near(s sign, tokens int) bool {
	return r.last[s] > 0 && r.tokens-r.last[s] <= tokens
}

func (r *scriptReader) countNeedless(n int) {
	if r.escapes.add(n, r.tokens) {
		r.prove("plain letters are written as escapes")
	}
}

func (r *scriptReader) readWord(state *run, t jsToken) {
	if t.needless > 0 {
		r.prove("the name " + string(t.text) + " is written with escapes")
	}
	if r.generated += count(hasPrefix(t.text, "_0x")); r.generated == 3 {
		r.prove("names come from an obfuscator")
	}
	r.readName(t.text)
	if state.startsTimer() {
		r.note(executes)
	}
	if string(t.text) == "null" && string(state.recent[1].text) == "newPlayer" {
		r.danger = "calls newPlayer with null"
	}
	if string(t.text) == "constructor" && string(state.recent[1].text) == "constructor" {
		r.note(executes)
	}
}

func (r *scriptReader) readName(name []byte) {
	if s, known := signOfWord()[string(name)]; known {
		r.note(s)
	}
	// A document's own getIcon is harmless: the exploited one belongs to Collab.
	if slices.Contains(exploited, string(name)) && r.near(reachesOut, 3) {
		r.danger = "calls " + string(name)
	}
}

func (r *scriptReader) readNumber(state *run, t jsToken) {
	if string(state.recent[1].text) == "nLaunch" && string(t.text) != "0" {
		r.danger = "opens an attachment"
	}
	code, err := strconv.ParseUint(string(t.text), 0, 16)
	if err != nil || code < ' ' {
		return
	}
	if state.numbers++; state.numbers == 8 {
		r.note(holdsBlob)
	}
	// Ordinary scripts ask for the characters that are awkward to type.
	if code < 128 && isWordByte(byte(code)) && r.near(decodes, 2*state.numbers+1) && !state.recent[0].isMark('+') {
		if r.codes.add(1, r.tokens) {
			r.prove("plain letters are written as character codes")
		}
	}
}

// readString looks at a string once all its pieces are joined. next is the token after it.
func (r *scriptReader) readString(state *run, next jsToken, depth int) {
	text, pieces := state.joined, state.pieces
	state.joined, state.pieces = text[:0], 0
	isName := state.subscript && next.isMark(']')
	switch {
	case pieces > 1 && (isName && len(text) <= 8*pieces || slices.Contains(telling, string(text))):
		r.prove("the name " + string(text) + " is spelt in pieces")
	case pieces >= 6 && len(text) <= 3*pieces && countLetters(text) >= max(6, len(text)/2):
		r.prove("a string is cut into tiny pieces")
	case pieces > 1:
		r.note(reshapes)
	}
	if state.timed && next.isMark('.') {
		r.note(executes)
	}
	if isName || slices.Contains(telling, string(text)) {
		r.readName(text)
	}
	if len(text) >= 4 && slices.ContainsFunc(unpackers, func(name string) bool { return isDisguised(text, name) }) {
		r.prove("a name is disguised as " + string(text))
	}
	if len(text) >= 64 && bytes.IndexByte(text, ' ') < 0 && !bytes.Contains(text, []byte("://")) && !bytes.Contains(text, []byte("ABCDEFGH")) {
		r.note(holdsBlob)
	}
	r.readPercents(text)
	if depth < 2 && slices.ContainsFunc(unpackers, func(name string) bool { return bytes.Contains(text, []byte(name+"(")) }) {
		r.read(slices.Clone(text), depth+1)
	}
}

func countLetters(text []byte) (letters int) {
	for _, c := range text {
		letters += count(isLetter(c))
	}
	return letters
}

// isDisguised reports whether text is name backwards, or with one kind of filler between its letters.
func isDisguised(text []byte, name string) bool {
	if len(text) > 4*len(name) || string(text) == name {
		return false
	}
	backwards, matched, inside := len(text) == len(name), 0, 0
	var filler byte
	for i, c := range text {
		backwards = backwards && c == name[len(name)-1-i]
		switch {
		case matched < len(name) && c == name[matched]:
			matched++
		case filler == 0 || c == filler:
			filler, inside = c, inside+count(matched > 0 && matched < len(name))
		default:
			matched = len(name) + 1
		}
	}
	return backwards || matched == len(name) && inside >= 2
}

// readPercents looks at the escapes that unescape undoes, and at the format that overflowed util.printf.
func (r *scriptReader) readPercents(text []byte) {
	wide, letters := 0, 0
	for {
		i := bytes.IndexByte(text, '%')
		if i < 0 {
			break
		}
		text = text[i+1:]
		if code, size := codePoint(text); size == len("u0000") {
			// Filler for a heap spray repeats one byte, and counts double.
			wide += count(code > 0xff) + count(code > 0xff && code>>8 == code&0xff)
			letters += count(code < 128 && isWordByte(byte(code)))
		} else if width, _ := integer(text); width >= 10_000 && hasPrefix(bytes.TrimLeft(text, "0123456789."), "f") {
			r.danger = "formats a number thousands of digits wide"
		} else if c, ok := hexByte(text, 0); ok && isLetter(c) {
			letters++
		}
	}
	// One or two can be formats, such as %4d.
	if letters >= 3 || r.near(decodes, 4) {
		r.countNeedless(letters)
	}
	if wide >= 2 {
		r.prove("binary data is written as %u escapes")
	}
}

func (r *scriptReader) within(a, b sign, tokens int) bool {
	return r.gap[a][b] > 0 && r.gap[a][b] <= tokens
}

// obfuscation says how the scripts are obfuscated, or is empty if they are not.
func (r *scriptReader) obfuscation() string {
	switch {
	case r.proof != "":
		return r.proof
	case r.within(executes, decodes, 300):
		return "decodes text and runs it"
	}
	return ""
}

// briefScript is the most tokens of a script that evaluation applies to.
const briefScript = 1000

// evaluation is obfuscation by weaker signs. They hold only for short scripts that run on opening,
// since fields and the libraries behind them often evaluate what is typed.
func (r *scriptReader) evaluation(isForm bool) string {
	switch {
	case r.within(decodes, holdsBlob, 100):
		return "decodes packed data"
	case r.within(executes, holdsBlob, 100):
		return "runs packed data"
	case r.within(executes, readsSelf, 60):
		return "runs text that is kept elsewhere in the document"
	case r.within(executes, reshapes, 40):
		return "rearranges text and runs it"
	case r.last[executes] > 0 && !isForm:
		return "runs text as code"
	case r.last[decodes] > 0 && !isForm:
		return "decodes text"
	}
	return ""
}

// plain reports whether the scripts hide nothing and reach nowhere. Those that run on opening must show no sign of it at all.
func (r *scriptReader) plain(when trigger) bool {
	if r.obfuscation() != "" || r.danger != "" {
		return false
	}
	return when != onOpen || r.last[executes]+r.last[decodes]+r.last[holdsBlob]+r.last[reachesOut] == 0
}
