package pdf

// enoughText is where counting stops: the features ask only whether there are more than 50 or 100 characters.
const enoughText = 101

// maxContent bounds the page content that is decoded in search of text.
const maxContent = 4 << 20

// pageSurvey is what the page tree holds.
type pageSurvey struct {
	*Document
	pages, images, characters int
	contentLeft               int
	seen                      map[*byte]bool
	// imagesOf remembers the counts of resources, which pages often share.
	imagesOf map[*byte]int
}

func (d *Document) surveyPages() *pageSurvey {
	s := &pageSurvey{Document: d, contentLeft: maxContent, seen: map[*byte]bool{}, imagesOf: map[*byte]int{}}
	s.visit(d.get(d.catalog(), "Pages"), value{}, 0)
	return s
}

func (s *pageSurvey) visit(node, resources value, depth int) {
	if !node.isDict() || depth > maxDepth {
		return
	}
	var kids, contents, annotations value
	for key, v := range s.entries(node) {
		switch string(key) {
		case "Resources":
			resources = s.resolve(v)
		case "Kids":
			kids = s.resolve(v)
		case "Contents":
			contents = v
		case "Annots":
			annotations = v
		}
	}
	if !kids.missing() {
		if !s.seen[kids.id()] {
			s.seen[kids.id()] = true
			for kid := range s.items(kids) {
				s.visit(s.resolve(kid), resources, depth+1)
			}
		}
		return
	}
	s.pages++
	s.images += remember(s.imagesOf, resources, func() int {
		objects := s.get(resources, "XObject")
		return remember(s.imagesOf, objects, func() int { return s.countImages(objects, map[*byte]bool{}, 0) })
	})
	if s.wantsText() {
		s.readPage(contents, annotations, resources)
	}
}

func remember(counts map[*byte]int, dict value, compute func() int) int {
	if !dict.isDict() {
		return 0
	}
	if _, known := counts[dict.id()]; !known {
		counts[dict.id()] = compute()
	}
	return counts[dict.id()]
}

func (s *pageSurvey) countImages(objects value, forms map[*byte]bool, depth int) (count int) {
	for _, v := range s.entries(objects) {
		v = s.resolve(v)
		if s.get(v, "Subtype").is("Image") {
			count++
		} else if v.isDict() && !forms[v.id()] && depth < maxDepth {
			forms[v.id()] = true
			count += s.countImages(s.get(v, "Resources", "XObject"), forms, depth+1)
		}
	}
	return count
}

func (s *pageSurvey) wantsText() bool { return s.characters < enoughText && s.contentLeft > 0 }

func (s *pageSurvey) readPage(contents, annotations, resources value) {
	pen := pen{width: 1}
	if contents = s.resolve(contents); contents.isStream() {
		s.readContent(contents, resources, &pen, 0)
	} else {
		for part := range s.items(contents) {
			s.readContent(s.resolve(part), resources, &pen, 0)
		}
	}
	for annotation := range s.items(s.resolve(annotations)) {
		if !s.wantsText() {
			return
		}
		s.readForm(s.get(s.resolve(annotation), "AP", "N"), resources, 0)
	}
}

func (s *pageSurvey) readForm(form, resources value, depth int) {
	if own := s.get(form, "Resources"); own.isDict() {
		resources = own
	}
	s.readContent(form, resources, &pen{width: 1}, depth)
}

// pen is the state of the text that is being drawn.
type pen struct {
	// width is the bytes for each character in the current font.
	width int
	// drawn is set if the current line has text, and will end in a line break.
	drawn bool
}

// readContent looks at the start of a stream first, where the text usually is.
func (s *pageSurvey) readContent(stream, resources value, p *pen, depth int) {
	const start = 16 << 10
	if !stream.isStream() || depth > 8 {
		return
	}
	characters, before := s.characters, *p
	for _, limit := range [...]int{start, maxContent} {
		if !s.wantsText() {
			return
		}
		limit = min(limit, s.contentLeft)
		content, _ := s.readAll(s.open(stream), limit)
		s.contentLeft -= len(content) + 1024
		s.characters, *p = characters, before
		if s.countText(content, resources, p, depth); len(content) < limit {
			return
		}
	}
}

// countText estimates the length of the text that an extractor would give.
func (s *pageSurvey) countText(content []byte, resources value, p *pen, depth int) {
	var name []byte
	shown := 0
	for start, end := token(content, 0); start < end && s.characters < enoughText; start, end = token(content, end) {
		operand := value{raw: content[start:end]}
		switch c := operand.raw[0]; {
		case c == '/':
			name = operand.name()
			continue
		case operand.isString():
			shown += len(decodeString(operand.raw)) / p.width
			continue
		case !isLetter(c) && c != '\'' && c != '"':
			continue
		}
		switch string(operand.raw) {
		case "Tj", "TJ", "'", `"`:
			s.characters += shown
			p.drawn = p.drawn || shown > 0
		case "Tf":
			if p.width = 1; s.get(resources, "Font", string(name), "Subtype").is("Type0") {
				p.width = 2
			}
		case "ET", "T*":
			if p.drawn {
				s.characters, p.drawn = s.characters+1, false
			}
		case "Do":
			if form := s.get(resources, "XObject", string(name)); s.get(form, "Subtype").is("Form") {
				s.readForm(form, resources, depth+1)
			}
		case "ID":
			end += inlineImageSize(content[end:])
		}
		shown = 0
	}
}

func inlineImageSize(data []byte) int {
	for i := 1; i+2 < len(data); i++ {
		if data[i] == 'E' && data[i+1] == 'I' && classes[data[i-1]] == space && classes[data[i+2]] == space {
			return i
		}
	}
	return len(data)
}
