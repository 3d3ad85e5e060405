package pdf

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The stable names of findings.
const (
	ScriptOnOpen       = "pdf_script_on_open"
	ObfuscatedScript   = "pdf_obfuscated_script"
	DangerousScript    = "pdf_dangerous_script"
	LaunchOnOpen       = "pdf_launch_on_open"
	Launch             = "pdf_launch"
	RemoteOnOpen       = "pdf_remote_on_open"
	EmbeddedExecutable = "pdf_embedded_executable"
	EscapedNames       = "pdf_escaped_names"
)

var findingNames = []string{ScriptOnOpen, ObfuscatedScript, DangerousScript, LaunchOnOpen, Launch, RemoteOnOpen, EmbeddedExecutable, EscapedNames}

// A Finding is something in a document's structure that an analyst should know.
type Finding struct {
	Name string `json:"name"`
	// Detail says what was found. It may quote the document, and is then hostile text.
	Detail string `json:"detail"`
	// Alerts is set if the finding is enough for an alert. Otherwise it is only evidence.
	Alerts bool `json:"alerts"`
}

// A trigger says what it takes for an action to run.
type trigger int

const (
	// onOpen is opening the document, or what every reader goes on to do: turn a page, print, close.
	onOpen trigger = iota
	// onField is a form's formatting or calculating a field, which it also does unasked.
	onField
	onClick
	triggers
)

// activeContent is what can run in a document, or be run from it.
type activeContent struct {
	findings    []Finding
	attachments []attachment
	scripts     [triggers]scriptReader
	// brief has read only the short scripts that run on opening.
	brief       scriptReader
	scriptBytes int
	// unreadScript is set if a script could not be decoded.
	unreadScript bool

	roots [triggers][]value
	forms []value
	// One value can serve in several roles, and is read once in each.
	seenEvents, seenActions, seenScripts, seenForms map[*byte]bool
}

// Findings returns the structural findings, at most one of each name.
func (d *Document) Findings() []Finding { return d.content.findings }

func (d *Document) report(name, detail string, alerts bool) {
	const maxDetail = 200
	found := Finding{name, strings.ToValidUTF8(detail[:min(len(detail), maxDetail)], ""), alerts}
	switch i := slices.IndexFunc(d.content.findings, func(f Finding) bool { return f.Name == name }); {
	case i < 0:
		d.content.findings = append(d.content.findings, found)
	case alerts && !d.content.findings[i].Alerts:
		d.content.findings[i] = found
	}
}

// findActiveContent starts from every trigger in any version of any object. It does not ask whether
// the catalog leads there, since viewers repair a broken path in ways of their own.
func (d *Document) findActiveContent() {
	c := &d.content
	c.seenEvents, c.seenActions, c.seenScripts, c.seenForms = map[*byte]bool{}, map[*byte]bool{}, map[*byte]bool{}, map[*byte]bool{}
	for _, o := range d.objects {
		if o.names.has(nameJS, nameJavaScript, nameAA, nameOpenAction, nameLaunch, nameXFA, nameEF) {
			d.findTriggers(o.value(), 0)
		}
	}
	for _, o := range d.objects {
		if o.stream > 0 && o.names.has(nameEmbeddedFile) {
			d.addAttachment("", o.value())
		}
	}
}

// readActions follows the triggers that were found, and judges the scripts that they lead to.
func (d *Document) readActions() {
	c := &d.content
	for when, roots := range c.roots {
		for _, root := range roots {
			d.reach(root, c.seenActions, []string{"Next", "Names", "Kids"}, func(action value) { d.readAction(action, trigger(when)) })
		}
	}
	for _, form := range c.forms {
		d.readXFA(form)
	}
	d.judgeScripts()
	if d.names.escaped > 0 {
		d.report(EscapedNames, "names of actions or of structure are written with #xx", c.scripts[onOpen].tokens > 0)
	}
}

func (d *Document) findTriggers(v value, depth int) {
	if !v.isDict() && !v.isArray() {
		return
	}
	if depth > maxDepth {
		d.skip(OverLimit)
		return
	}
	// A key is taken to be any name before a value, so that a stray token or bracket hides nothing.
	var key []byte
	for item := range d.items(v) {
		switch string(key) {
		case "OpenAction", "JavaScript":
			if item.name() == nil {
				d.addRoot(onOpen, item)
			}
		case "AA":
			d.findEvents(v, item)
		case "JS", "Launch":
			d.addRoot(onClick, v)
		case "XFA":
			if d.spend(stepCost) {
				d.content.forms = append(d.content.forms, item)
			}
		case "EF":
			d.findAttachment(v, item)
		}
		if key = item.name(); key == nil {
			d.findTriggers(item, depth+1)
		}
	}
	if string(key) == "Launch" {
		d.addRoot(onClick, v)
	}
}

func (d *Document) addRoot(when trigger, action value) {
	if d.spend(stepCost) {
		d.content.roots[when] = append(d.content.roots[when], action)
	}
}

// findEvents sorts the additional actions of a catalog, page, annotation or field.
func (d *Document) findEvents(holder, events value) {
	d.reach(events, d.content.seenEvents, nil, func(events value) {
		for event, action := range d.entries(events) {
			when := onOpen
			switch string(event) {
			case "E", "X", "D", "U", "Fo", "Bl", "K":
				when = onClick
			case "F", "V":
				when = onField
			case "C": // a page closes, or a field is calculated
				if !d.get(holder, "Type").is("Page") {
					when = onField
				}
			}
			d.addRoot(when, action)
		}
	})
}

func (d *Document) readAction(action value, when trigger) {
	for key, v := range d.entries(action) {
		switch string(key) {
		case "JS":
			d.reach(v, d.content.seenScripts, nil, func(script value) {
				source := d.bytesOf(script)
				if len(source) == 0 && script.isStream() && len(d.skipped) > 0 {
					d.content.unreadScript = true
				}
				d.readScript(source, when)
			})
		case "S":
			if kind := d.resolve(v); !kind.is("JavaScript") {
				d.readTarget(action, string(kind.name()), when)
			}
		}
	}
}

// interpreter matches the programs that a launch action runs commands with.
var interpreter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(cmd|powershell|pwsh|mshta|[wc]script|rundll32|regsvr32|certutil|bitsadmin|msiexec)(\.exe\b|\s|$)|/bin/(ba|z)?sh\b`)
})

func (d *Document) readTarget(action value, kind string, when trigger) {
	automatic := when != onClick
	switch kind {
	case "Launch":
		target := strings.TrimSpace(strings.Join([]string{
			d.fileName(d.get(action, "F")), d.fileName(d.get(action, "Win", "F")), d.text(d.get(action, "Win", "P")),
		}, " "))
		runs := d.spend(16*len(target)) && interpreter().MatchString(target)
		if automatic {
			d.report(LaunchOnOpen, "launches "+target, runs || extension(target) != "pdf")
		} else {
			d.report(Launch, "a click launches "+target, runs)
		}
	case "URI", "GoToR", "GoToE", "SubmitForm", "ImportData":
		if !automatic {
			return
		}
		target := d.text(d.get(action, "URI")) + d.fileName(d.get(action, "F"))
		if script, ok := strings.CutPrefix(strings.ToLower(target), "javascript:"); ok {
			d.readScript([]byte(target[max(0, len(target)-len(script)):]), when)
		}
		// Windows offers the user's password hash to whatever server a UNC path names.
		d.report(RemoteOnOpen, kind+" "+target, strings.HasPrefix(target, `\\`))
	}
}

// fileName reads a file specification.
func (d *Document) fileName(spec value) string {
	if !spec.isDict() {
		return d.text(spec)
	}
	for _, key := range []string{"UF", "F", "DOS", "Unix", "Mac"} {
		if name := d.get(spec, key); name.isString() {
			return d.text(name)
		}
	}
	return ""
}

func (d *Document) readScript(source []byte, when trigger) {
	d.content.scriptBytes += len(source)
	if !d.spend(4 * len(source)) {
		return
	}
	source = narrow(source)
	all := &d.content.scripts[when]
	before := all.tokens
	if all.read(source, 0); when == onOpen && all.tokens-before <= briefScript {
		d.content.brief.read(source, 0)
	}
}

func (d *Document) judgeScripts() {
	isForm := d.names.of[nameFT]+d.names.of[nameXFA] > 0
	for when := range triggers {
		scripts := &d.content.scripts[when]
		prefix := [...]string{"on opening: ", "in a field: ", "on a click: "}[when]
		if when == onOpen && scripts.tokens > 0 {
			d.report(ScriptOnOpen, "runs "+scripts.excerpt, false)
		}
		how := scripts.obfuscation()
		// Where a long script evaluates text too, the short ones belong to the same library.
		if how == "" && when == onOpen && scripts.executions == d.content.brief.executions {
			how = d.content.brief.evaluation(isForm)
		}
		if how != "" {
			d.report(ObfuscatedScript, prefix+how, when != onClick && !d.locked)
		}
		if scripts.danger != "" {
			d.report(DangerousScript, prefix+scripts.danger, when != onClick)
		}
	}
}
