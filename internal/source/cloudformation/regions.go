package cloudformation

import (
	"slices"
	"strings"
)

// realRegions are those in which AWS is known to own the response bucket. The bucket's name comes
// from the stack's region, and anyone can create the bucket of a region that they have made up.
const realRegions = `
	af-south-1 ap-east-1 ap-east-2 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-south-2
	ap-southeast-1 ap-southeast-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-6 ap-southeast-7
	ca-central-1 ca-west-1 cn-north-1 cn-northwest-1 eu-central-1 eu-central-2 eu-north-1 eu-south-1 eu-south-2
	eu-west-1 eu-west-2 eu-west-3 eusc-de-east-1 il-central-1 me-central-1 me-south-1 mx-central-1 sa-east-1
	us-east-1 us-east-2 us-gov-east-1 us-gov-west-1 us-west-1 us-west-2`

// RealRegion reports whether a request that is not verified may be answered in a region. own is
// the caller's region. A verified request has shown its region to be real by its stack.
func RealRegion(region, own string) bool {
	return region == own || slices.Contains(strings.Fields(realRegions), region)
}
