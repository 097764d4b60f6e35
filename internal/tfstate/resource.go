package tfstate

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
)

// Resource is one instance of a managed resource.
type Resource struct {
	// Address is spelt as in Terraform's own output, such as module.app["a"].aws_s3_bucket.logs[0].
	Address string
	Type    string
	ID      string
	// Checksum is of all its attributes. It tells two objects apart that have the same id, or none.
	Checksum string
	// ARN is the resource's own, or empty.
	ARN string
	// Region is the resource's region attribute, if it has one. A bucket's ARN does not say.
	Region string
	// Deposed marks an object that was replaced but not yet destroyed. It shares its successor's Address.
	Deposed  bool
	Taggable bool
	// Tags is tags_all where the provider has it, else tags.
	Tags map[string]string
}

// borrowedARN lists the types whose arn argument names some other resource.
var borrowedARN = map[string]bool{
	"aws_cloudwatch_event_target":          true,
	"aws_lakeformation_resource":           true,
	"aws_sns_topic_data_protection_policy": true,
	"aws_sns_topic_policy":                 true,
}

// instance holds the few fields of a stored instance that matter here.
type instance struct {
	index, deposed   string
	id, arn, region  string
	checksum         string
	tags, tagsAll    map[string]string
	hasTagsAttribute bool
}

func (f *file) readResource(s *scanner) error {
	f.occupied = true
	var module, mode, kind, name string
	var instances []instance
	err := s.object(func(key string) error {
		switch key {
		case "module":
			return decode(s, key, &module)
		case "mode":
			return decode(s, key, &mode)
		case "type":
			return decode(s, key, &kind)
		case "name":
			return decode(s, key, &name)
		case "instances":
			return s.array(func() error {
				instances = append(instances, instance{})
				return instances[len(instances)-1].read(s)
			})
		}
		return s.skip()
	})
	switch {
	case err != nil:
		return err
	case mode == "" || kind == "" || name == "":
		return errors.New("a resource has no mode, type or name")
	case !slices.Contains(f.Types, kind):
		f.Types = append(f.Types, kind)
	}
	if mode != "managed" {
		return nil
	}
	address := kind + "." + name
	if module != "" {
		address = Respell(module) + "." + address
	}
	for _, in := range instances {
		f.Resources = append(f.Resources, in.resource(address, kind))
	}
	return nil
}

func (in *instance) read(s *scanner) error {
	return s.object(func(key string) error {
		switch key {
		case "index_key":
			return in.readIndex(s)
		case "deposed":
			return decode(s, key, &in.deposed)
		case "attributes", "attributes_flat":
			return in.readAttributes(s)
		}
		return s.skip()
	})
}

func (in *instance) readIndex(s *scanner) error {
	var raw json.RawMessage
	if err := decode(s, "index_key", &raw); err != nil {
		return err
	}
	in.index = indexOf(raw)
	return nil
}

func (in *instance) readAttributes(s *scanner) error {
	s.checksum = crc32.NewIEEE()
	err := s.object(func(name string) error { return in.readAttribute(s, name) })
	in.checksum, s.checksum = hex.EncodeToString(s.checksum.Sum(nil)), nil
	return err
}

// readAttribute passes over values of an unexpected type or size: providers may use these names for anything.
func (in *instance) readAttribute(s *scanner, name string) error {
	switch name {
	case "id", "arn", "region", "tags", "tags_all":
	default:
		return s.skip()
	}
	raw, err := s.raw(fieldLimit)
	if err != nil {
		return err
	}
	var tags map[string]string
	switch {
	case name == "id":
		_ = json.Unmarshal(raw, &in.id)
	case name == "arn":
		_ = json.Unmarshal(raw, &in.arn)
	case name == "region":
		_ = json.Unmarshal(raw, &in.region)
	case json.Unmarshal(raw, &tags) != nil:
	case name == "tags":
		in.tags, in.hasTagsAttribute = tags, true
	default:
		in.tagsAll, in.hasTagsAttribute = tags, true
	}
	return nil
}

func (in instance) resource(address, kind string) Resource {
	r := Resource{Address: address + in.index, Type: kind, ID: in.id, Checksum: in.checksum, Region: in.region, Deposed: in.deposed != "", Tags: in.tagsAll}
	if len(r.Tags) == 0 {
		r.Tags = in.tags
	}
	taggable := in.hasTagsAttribute && strings.HasPrefix(kind, "aws_")
	switch {
	case borrowedARN[kind]:
	case isARN(in.arn):
		r.ARN = in.arn
	case taggable && isARN(in.id):
		// Attachments and policies often take their parent's ARN as id, but they have no tags.
		r.ARN = in.id
	}
	r.Taggable = taggable && r.ARN != ""
	return r
}

func isARN(s string) bool {
	return strings.HasPrefix(s, "arn:") && strings.Count(s, ":") >= 5
}
