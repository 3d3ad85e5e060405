package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"weir/detectors/lazy"
	"weir/detectors/plugin"
	subjects "weir/reassembly/subject"
)

const (
	maxThreats            = 1000
	maxText               = 200 // bytes in a reason, and in each text of a description
	maxReasons            = 16
	maxFindingsPerSubject = 64
)

var (
	detectorName = lazy.Regexp(`^[a-z0-9][a-z0-9-]{0,63}$`)
	mediaType    = lazy.Regexp(`^(\*|[a-z0-9][a-z0-9.+_-]*/[A-Za-z0-9][A-Za-z0-9.+_-]*)$`)
	reasonName   = lazy.Regexp(`^([a-z0-9_-]{1,32}\.[a-z0-9_]{1,32})?$`)
)

// errBreach marks an answer that breaks the contract.
var errBreach = errors.New("bad finding")

// checkDescription returns the first thing that is wrong with d.
func checkDescription(d *plugin.Description) error {
	_, knownValues := plugin.Values_name[int32(d.Values)]
	wantsValues := d.Values != plugin.Values_VALUES_NONE
	switch {
	case !detectorName().MatchString(d.Name):
		return fmt.Errorf("name %.80q is not 1 to 64 lower-case letters, digits and hyphens", d.Name)
	case d.Model != "" && !isText(d.Model):
		return fmt.Errorf("model is not up to %d bytes of printable text", maxText)
	case !knownValues:
		return fmt.Errorf("values is %d, which this sensor does not know", d.Values)
	case d.Reviews != "" && (!detectorName().MatchString(d.Reviews) || d.Reviews == d.Name):
		return fmt.Errorf("reviews %.80q is not the name of another detector", d.Reviews)
	case !wantsValues && !d.Requests && len(d.FileTypes) == 0 && !d.Hosts && d.Reviews == "":
		return errors.New("it wants no values, requests, files or hosts")
	case len(d.Threats) == 0 || len(d.Threats) > maxThreats:
		return fmt.Errorf("it has %d threats, not 1 to %d", len(d.Threats), maxThreats)
	}
	for _, part := range d.Parts {
		if !detectorName().MatchString(part.Name) || part.Model != "" && !isText(part.Model) {
			return fmt.Errorf("part %.80q needs a name and a model such as a detector's", part.Name)
		}
	}
	for _, fileType := range slices.Concat(d.FileTypes, d.UnopenedTypes) {
		if !mediaType().MatchString(fileType) {
			return fmt.Errorf(`file type %.80q is neither "*" nor a media type such as application/pdf`, fileType)
		}
	}
	for i, threat := range d.Threats {
		if err := checkThreat(threat, d.Threats[:i]); err != nil {
			return fmt.Errorf("threat %.80q: %w", threat.Class, err)
		}
	}
	return nil
}

func checkThreat(t *plugin.Threat, before []*plugin.Threat) error {
	switch {
	case !isText(t.Class) || !isText(t.Signature) || !isText(t.Category):
		return fmt.Errorf("class, signature and category must each be 1 to %d bytes of printable text", maxText)
	case t.Sid == 0:
		return errors.New("it has no sid")
	case t.Severity < 1 || t.Severity > 4:
		return fmt.Errorf("severity is %d, not 1 to 4", t.Severity)
	case slices.ContainsFunc(before, func(b *plugin.Threat) bool { return b.Class == t.Class || b.Sid == t.Sid }):
		return errors.New("an earlier threat has the same class or sid")
	}
	return nil
}

func isText(text string) bool {
	return text != "" && len(text) <= maxText && subjects.Printable(text) == text
}

// admit returns errBreach unless the answer keeps the contract.
func admit(answer *plugin.Judgement, batch *plugin.Batch, d *plugin.Description) error {
	if err := cmp.Or(admitFindings(answer.Findings, batch, d), checkHosts(answer, batch)); err != nil {
		return fmt.Errorf("%w: %w", errBreach, err)
	}
	for _, remark := range answer.Remarks {
		if int(remark.Index) >= len(batch.Files) {
			return fmt.Errorf("%w: the batch has no file with index %d", errBreach, remark.Index)
		}
		if err := checkReason(remark.NotInspected); err != nil {
			return err
		}
		for _, piece := range remark.Pieces {
			if err := checkReason(piece.NotInspected); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkReason accepts an empty reason too.
func checkReason(notInspected string) error {
	if notInspected != "" && !reasonName().MatchString(notInspected) {
		return fmt.Errorf("%w: %.80q is not a name such as file.encrypted", errBreach, notInspected)
	}
	return nil
}

// admitFindings returns an error if a finding breaks the contract. What is merely too much
// (reasons, or a span on a request or file) is trimmed instead, since refusing it would lose an alert.
func admitFindings(findings []*plugin.Finding, batch *plugin.Batch, d *plugin.Description) error {
	perSubject := map[subject]int{}
	for _, finding := range findings {
		if err := checkFinding(finding, batch, d); err != nil {
			return err
		}
		perSubject[subjectOf(finding)]++
		if perSubject[subjectOf(finding)] > maxFindingsPerSubject {
			return fmt.Errorf("more than %d on one subject", maxFindingsPerSubject)
		}
		trim(finding)
	}
	return nil
}

func checkFinding(f *plugin.Finding, batch *plugin.Batch, d *plugin.Description) error {
	switch {
	case int(f.Index) >= listLength(batch, f.Subject):
		return fmt.Errorf("the batch has no %v with index %d", f.Subject, f.Index)
	case !slices.ContainsFunc(d.Threats, func(t *plugin.Threat) bool { return t.Class == f.Class }):
		return fmt.Errorf("class %.80q is not in the description", f.Class)
	case f.Part != "" && !slices.ContainsFunc(d.Parts, func(p *plugin.Part) bool { return p.Name == f.Part }):
		return fmt.Errorf("part %.80q is not in the description", f.Part)
	case !isFraction(f.Score) || !isFraction(f.Threshold):
		return fmt.Errorf("score %v or threshold %v is not from 0 to 1", f.Score, f.Threshold)
	case f.Subject == plugin.Subject_SUBJECT_VALUE && (f.Start > f.End || int(f.End) > len(batch.Values[f.Index])):
		return fmt.Errorf("span %d to %d is not inside a value of %d bytes", f.Start, f.End, len(batch.Values[f.Index]))
	}
	return nil
}

// isFraction is false for NaN too.
func isFraction(x float64) bool { return x >= 0 && x <= 1 }

// trim bounds the memory that a finding holds, as it may stay in the verdict cache.
func trim(f *plugin.Finding) {
	f.ProtoReflect().SetUnknown(nil)
	if f.Subject != plugin.Subject_SUBJECT_VALUE {
		f.Start, f.End = 0, 0
	}
	f.Family = cut(f.Family, maxText)
	if len(f.Reasons) > maxReasons {
		f.Reasons = slices.Clone(f.Reasons[:maxReasons])
	}
	for i, reason := range f.Reasons {
		f.Reasons[i] = cut(reason, maxText)
	}
}
