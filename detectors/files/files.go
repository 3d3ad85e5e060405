// Package files is the built-in detector of files. It puts each before the models for its format,
// and takes the members out of archives and PDF files. docs/files.md is the manual.
package files

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"weir/detectors/archive"
	"weir/detectors/judge"
	"weir/detectors/pdf"
	"weir/detectors/pe"
	"weir/detectors/plugin"
)

// Name is the detector's name. Its findings bear the names of its models instead.
const Name = "files"

const classExecutable, classDocument = "malicious-executable", "malicious-pdf"

const typeExecutable, typePDF, typeZip = "application/x-dosexec", "application/pdf", "application/zip"

// containers names the formats that can be opened, by media type.
var containers = map[string]string{
	typePDF: "pdf", typeZip: "zip", "application/gzip": "gzip", "application/x-tar": "tar",
	"application/x-bzip2": "bzip2", "application/x-xz": "xz", "application/zstd": "zstd",
	"application/x-archive": "ar", "application/x-ole-storage": "ole",
}

var neverOpened = []string{
	"application/x-7z-compressed", "application/x-rar-compressed", "application/vnd.ms-cab-compressed",
	"application/x-rpm", "application/x-lz4", "application/x-lzip", "application/x-ms-wim", "application/x-vhd",
}

// Containers returns the names of the formats whose members can be taken out.
func Containers() []string { return slices.Sorted(maps.Values(containers)) }

// Options say what the detector does.
type Options struct {
	// Bundles holds the name of each model to run, with its folder. An empty one means the embedded bundle.
	Bundles map[string]string
	// Open names the Containers whose members are taken out.
	Open []string
}

type detector struct {
	models
	open []string
}

// New reads the bundles that are folders, and refuses a bad one. An embedded bundle is decoded
// only when a file needs it. After New, the detector opens no file by its path.
func New(options Options) (plugin.Unpacker, error) {
	d := &detector{open: options.Open}
	if err := d.load(options.Bundles); err != nil {
		return nil, err
	}
	return d, nil
}

// Foresee returns the detector's description if it is sure to start, as it is with embedded bundles
// alone. Otherwise it returns nil.
func Foresee(options Options) *plugin.Description {
	for _, folder := range options.Bundles {
		if folder != "" {
			return nil
		}
	}
	d, err := New(options)
	if err != nil {
		return nil
	}
	return d.Describe()
}

func (d *detector) opens(mediaType string) bool {
	return slices.Contains(d.open, containers[mediaType])
}

func (d *detector) Describe() *plugin.Description {
	const category = "A Network Trojan was detected"
	description := &plugin.Description{
		Name: Name, Parts: d.parts,
		Threats: []*plugin.Threat{
			{Class: classExecutable, Sid: 1990100, Signature: "WEIR Windows executable resembles malware", Category: category, Severity: 2},
			{Class: classDocument, Sid: 1990101, Signature: "WEIR Malicious PDF document", Category: category, Severity: 2},
		},
	}
	versions := sha256.New()
	for _, part := range d.parts {
		fmt.Fprintln(versions, part.Name, part.Model)
	}
	description.Model = fmt.Sprintf("%.4x", versions.Sum(nil))
	description.FileTypes, description.UnopenedTypes = []string{typeExecutable}, slices.Clone(neverOpened)
	for _, mediaType := range slices.Sorted(maps.Keys(containers)) {
		if d.opens(mediaType) || mediaType == typePDF {
			description.FileTypes = append(description.FileTypes, mediaType)
		} else {
			description.UnopenedTypes = append(description.UnopenedTypes, mediaType)
		}
	}
	return description
}

// hearing collects what is said of one file.
type hearing struct {
	file     *plugin.File
	findings []*plugin.Finding
	problems []string
}

// PartMissing is the problem of a file that would have been flagged, but lacks a part whose loss may be the cause.
const PartMissing = "file.part_missing"

// add records a model's finding. If some of what the model reads is missing, it is evidence only.
func (h *hearing) add(f *plugin.Finding, lacksInput bool) {
	// The sensor itself reports the files that it knows to be truncated.
	if lacksInput && alerts(f) && !h.file.Truncated {
		h.problems = append(h.problems, PartMissing)
	}
	f.EvidenceOnly = f.EvidenceOnly || lacksInput
	h.findings = append(h.findings, f)
}

func alerts(f *plugin.Finding) bool { return f.Score >= f.Threshold && !f.EvidenceOnly }

func (h *hearing) flagged() bool {
	return h.file.Listed || slices.ContainsFunc(h.findings, alerts)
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
			if isInstaller(program) {
				h.problems = append(h.problems, Installer)
			}
		}
		document := documentIn(file, content, pdf.Read)
		if document != nil {
			if err := d.judgeDocument(&h, document, content); err != nil {
				return nil, err
			}
		}
		// An archive at the end of a program or a document is a zip.
		if isArchive(file) && d.opens(file.MediaType) || d.opens(typeZip) && !isArchive(file) && archive.Is(content) {
			plugin.HasMembers(ctx, i)
		}
		if document != nil {
			budget := newBudget(file, len(content))
			if attached := hasAttachments(document, budget); attached && d.opens(typePDF) {
				plugin.HasMembers(ctx, i)
			} else if attached {
				plugin.NotInspected(ctx, i, judge.Unopened)
			}
			plugin.Worked(ctx, i, document.Work()+budget.Spent())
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

func isArchive(file *plugin.File) bool {
	return containers[file.MediaType] != "" && file.MediaType != typePDF
}
