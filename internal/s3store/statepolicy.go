package s3store

import "encoding/json"

// StatePolicy is the session policy that confines Terraform's backend to one resource's state and
// lock. bucketKey is the KMS key of the bucket, or empty.
//
// Under it S3 may call a missing state "denied", so the caller also has to call EnsureState.
func (s *Store) StatePolicy(partition, resourceID, bucketKey string) string {
	type statement struct {
		Effect    string
		Action    []string
		Resource  string
		Condition map[string]map[string]string `json:",omitempty"`
	}
	bucket, key := "arn:"+partition+":s3:::"+s.buckets.State, StateKey(resourceID)
	statements := []statement{
		{Effect: "Allow", Action: []string{"s3:GetObject", "s3:PutObject"}, Resource: bucket + "/" + key},
		{Effect: "Allow", Action: []string{"s3:GetObject", "s3:PutObject", "s3:DeleteObject"}, Resource: bucket + "/" + key + lockSuffix},
		// The backend lists its workspaces, and is configured to look for them beside the state.
		{Effect: "Allow", Action: []string{"s3:ListBucket"}, Resource: bucket,
			Condition: map[string]map[string]string{"StringLike": {"s3:prefix": resourceID + "/*"}}},
	}
	if bucketKey != "" {
		// The role's own policy names the key, and allows it through S3 only.
		statements = append(statements, statement{Effect: "Allow", Action: []string{"kms:Decrypt", "kms:GenerateDataKey"}, Resource: "*"})
	}
	policy, _ := json.Marshal(struct {
		Version   string
		Statement []statement
	}{"2012-10-17", statements})
	return string(policy)
}
