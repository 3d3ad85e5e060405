// Package files is the built-in detector of files. It puts each before the models for its format,
// and takes the members out of archives and PDF files. docs/files.md is the manual.
package files

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"weir/detectors/archive"
	"weir/detectors/pdf"
	"weir/detectors/pe"
	"weir/detectors/plugin"
)

// Name is the detector's name. Its findings bear the names of its models instead.
const Name = "files"

// The classes of findings, and their alerts. SIDs never change.
const (
	classExecutable, ExecutableSID = "malicious-executable", 1990100
	classDocument, DocumentSID     = "malicious-pdf", 1990101
)

const typeExecutable, typePDF = "application/x-dosexec", "application/pdf"

var (
	archiveTypes  = []string{"application/zip", "application/gzip", "application/x-tar", "application/x-bzip2", "application/x-xz", "application/zstd"}
	unopenedTypes = []string{"application/x-7z-compressed", "application/x-rar-compressed", "application/vnd.ms-cab-compressed", "application/x-archive"}
)

// Options say what the detector does.
type Options struct {
	// Bundles holds the name of each model to run, with its folder. An empty one means the embedded bundle.
	Bundles map[string]string
	// Archives says whether members are taken out.
	Archives bool
}

type detector struct {
	models
	archives bool
}

// New reads the bundles that are folders, and refuses a bad one. An embedded bundle is decoded
// only when a file needs it. After New, the detector opens no file by its path.
func New(options Options) (plugin.Unpacker, error) {
	d := &detector{archives: options.Archives}
	if err := d.load(options.Bundles); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *detector) Describe() *plugin.Description {
	const category = "A Network Trojan was detected"
	description := &plugin.Description{
		Name: Name, Parts: d.parts,
		Threats: []*plugin.Threat{
			{Class: classExecutable, Sid: ExecutableSID, Signature: "WEIR Windows executable resembles malware", Category: category, Severity: 2},
			{Class: classDocument, Sid: DocumentSID, Signature: "WEIR Malicious PDF document", Category: category, Severity: 2},
		},
	}
	versions := sha256.New()
	for _, part := range d.parts {
		fmt.Fprintln(versions, part.Name, part.Model)
	}
	description.Model = fmt.Sprintf("%.4x", versions.Sum(nil))
	description.FileTypes = []string{typeExecutable, typePDF}
	if d.archives {
		description.FileTypes, description.UnopenedTypes = slices.Concat(description.FileTypes, archiveTypes), unopenedTypes
	}
	return description
}

// hearing collects what is said of one file.
type hearing struct {
	file     *plugin.File
	findings []*plugin.Finding
	problems []string
}

func (h *hearing) flagged() bool {
	return h.file.Listed || slices.ContainsFunc(h.findings, func(f *plugin.Finding) bool { return f.Score >= f.Threshold && !f.EvidenceOnly })
}

func (d *detector) Judge(ctx context.Context, batch *plugin.Batch) (findings []*plugin.Finding, _ error) {
	for i, file := range batch.Files {
		content, err := file.Bytes(ctx)
		if err != nil {
			return nil, err
		}
		h := hearing{file: file}
		if program, notPE := pe.Parse(content); notPE == nil {
			if err := d.judgeExecutable(&h, program); err != nil {
				return nil, err
			}
		}
		document := documentIn(file, content)
		if document != nil {
			if err := d.judgeDocument(&h, document); err != nil {
				return nil, err
			}
		}
		if d.archives && (archive.Is(content) || document != nil && hasAttachments(document, len(content))) {
			plugin.HasMembers(ctx, i)
		}
		for _, problem := range h.problems {
			plugin.NotInspected(ctx, i, problem)
		}
		for _, f := range h.findings {
			f.Subject, f.Index = plugin.Subject_SUBJECT_FILE, uint32(i)
		}
		findings = append(findings, h.findings...)
	}
	return findings, nil
}

// documentIn returns nil unless content is a PDF file, which an executable can be at the same time.
// An archive is not one merely because its first member is.
func documentIn(file *plugin.File, content []byte) *pdf.Document {
	if slices.Contains(archiveTypes, file.MediaType) || !pdf.Is(content) {
		return nil
	}
	return pdf.Read(content)
}
