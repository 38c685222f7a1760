package report

import (
	"encoding/xml"
	"io"
	"strconv"
	"strings"
)

type junitSuites struct {
	XMLName xml.Name     `xml:"testsuites"`
	Name    string       `xml:"name,attr"`
	Suites  []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Skipped    int             `xml:"skipped,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
	Out        string          `xml:"system-out"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, with a test suite for each device.
func (r *Report) WriteJUnit(w io.Writer) error {
	root := junitSuites{Name: r.Format}
	for i := range r.Devices {
		root.Suites = append(root.Suites, r.junitSuite(&r.Devices[i]))
	}
	data, err := xml.MarshalIndent(root, "", " ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	return err
}

func (r *Report) junitSuite(d *Device) junitSuite {
	suite := junitSuite{
		Name: d.Name, Tests: len(d.Cases) + len(d.Faults), Errors: len(d.Faults), Out: "digest " + d.Digest,
		Properties: []junitProperty{
			{"format", r.Format}, {"version", strconv.Itoa(r.Version)},
			{"library", r.Library}, {"go", r.Go}, {"host", r.Host}, {"tier", r.Tier}, {"filter", r.Filter},
			{"model", d.Model}, {"driver", d.Driver}, {"platform", string(d.Platform)},
			{"inexact_sums", strconv.FormatBool(d.InexactSums)}, {"digest", d.Digest},
		},
	}
	for _, result := range d.Cases {
		c := junitCase{Name: result.Name, Class: d.Name + "." + result.Op, Time: strconv.FormatFloat(result.Seconds, 'f', 3, 64)}
		summary, _, _ := strings.Cut(result.Details(), "\n")
		note := &junitNote{string(result.Outcome) + ": " + summary, result.Details()}
		if result.Outcome.Bad() {
			c.Failure = note
			suite.Failures++
		} else if result.Outcome != Pass {
			c.Skipped = note
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, c)
	}
	for _, fault := range d.Faults {
		suite.Cases = append(suite.Cases, junitCase{Name: "run", Class: d.Name, Time: "0", Error: &junitNote{fault, fault}})
	}
	return suite
}
