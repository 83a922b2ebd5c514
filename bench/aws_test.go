package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinion/internal/rules/result"
	"pinion/internal/testbed"
)

// awsRoots each manage three objects of another kind. NAME stands for what keeps one repository's apart from another's.
var awsRoots = []string{
	`resource "aws_ssm_parameter" "setting" {
  for_each       = { size = "CHANGE", colour = "blue", owner = "platform" }
  name           = "/NAME/${each.key}"
  type           = "String"
  insecure_value = each.value
}
output "size" { value = aws_ssm_parameter.setting["size"].name }`,
	`resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = "NAME" }
}
resource "aws_subnet" "private" {
  count      = 2
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}
output "subnets" { value = aws_subnet.private[*].id }`,
	`data "aws_iam_policy_document" "assume" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["ec2.amazonaws.com"]
    }
  }
}
resource "aws_iam_role" "app" {
  for_each           = toset(["web", "queue", "batch"])
  name               = "NAME-${each.key}"
  assume_role_policy = data.aws_iam_policy_document.assume.json
}`,
	`resource "aws_sns_topic" "alerts" {
  count = 3
  name  = "NAME-${count.index}"
}
output "topics" { value = aws_sns_topic.alerts[*].arn }`,
	`resource "aws_cloudwatch_log_group" "app" {
  for_each          = { access = 7, audit = 365, errors = 30 }
  name              = "/NAME/${each.key}"
  retention_in_days = each.value
}`,
	`resource "aws_ecr_repository" "image" {
  for_each = toset(["web", "queue", "batch"])
  name     = "NAME/${each.key}"
}`,
	`resource "aws_vpc" "edge" { cidr_block = "10.1.0.0/16" }
resource "aws_security_group" "port" {
  for_each = { http = 80, https = 443 }
  name     = "NAME-${each.key}"
  vpc_id   = aws_vpc.edge.id
  ingress {
    description = each.key
    from_port   = each.value
    to_port     = each.value
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/8"]
  }
}`,
	`resource "aws_secretsmanager_secret" "login" {
  count = 3
  name  = "NAME-${count.index}"
}`,
}

// onAWS starts moto, and gives roots that have the AWS provider, a lock file and a state in S3.
func (r *rig) onAWS() root {
	moto := testbed.Moto(r)
	r.bucket = &moto.S3Server
	for name, value := range moto.Env {
		r.env = append(r.env, name+"="+value)
		r.flags = append(r.flags, "--pass-env", name)
	}
	lock := r.lockFile("aws")
	return func(repo *repository, dir string, n int) {
		backend := strings.Replace(moto.Backend(), "{", fmt.Sprintf("{\n  key = \"%s/%d\"", repo.id, n), 1)
		repo.write(dir+"/.terraform.lock.hcl", lock)
		needs := fmt.Sprintf("required_providers {\n  aws = { source = \"hashicorp/aws\", version = \">= 5.%d\" }\n}\n", n)
		repo.write(dir+"/providers.tf", "terraform {\n"+needs+backend+"}\n"+moto.Provider())
		repo.write(dir+"/main.tf", strings.NewReplacer("NAME", repo.id, "CHANGE", fmt.Sprint(repo.changes)).Replace(awsRoots[n])+"\n")
	}
}

// lockFile is what init writes for one of HashiCorp's providers.
func (r *rig) lockFile(provider string) string {
	sample := r.TempDir()
	r.must(os.WriteFile(filepath.Join(sample, "main.tf"), fmt.Appendf(nil, "provider %q {}\n", provider), 0o644))
	r.run(sample, "tofu", "init")
	lock, err := os.ReadFile(filepath.Join(sample, ".terraform.lock.hcl"))
	r.must(err)
	return string(lock)
}

func BenchmarkAWSFirstApply(b *testing.B) {
	r := newRig(b)
	ours, terragrunt, bare := r.firstApply(len(awsRoots), r.onAWS())
	r.row("First Apply, 8 AWS roots", "%.1f s | %.2f× Terragrunt (%.1f s), %.2f× the bare loop (%.1f s)",
		ours, r.atMost("×terragrunt", ours/terragrunt, 1), terragrunt, r.atMost("×bare", ours/bare, 1.05), bare)
}

// BenchmarkAWSDrift has every contender read the same states. The worker has applied them, and the others get a fresh clone.
func BenchmarkAWSDrift(b *testing.B) {
	r := newRig(b)
	p := r.repository(len(awsRoots), forTerragrunt(r.onAWS())).serve()
	p.apply(len(awsRoots))
	medians := alternate(r.rounds, func() float64 {
		took, run := p.start(len(awsRoots), "drift")
		if run.Outcome != result.Clean {
			r.Fatalf("Drift is %s", run.Outcome)
		}
		return took
	}, func() float64 {
		clone := p.clone()
		return seconds(func() { clone.terragrunt("--", "plan", "-detailed-exitcode") })
	}, func() float64 {
		clone := p.clone()
		return seconds(func() { clone.bare("init", "plan -detailed-exitcode") })
	})
	r.row("A clean Drift of them", "%.1f s | %.2f× Terragrunt's plan (%.1f s), %.2f× a bare init and plan (%.1f s)",
		medians[0], r.atMost("×terragrunt", medians[0]/medians[1], 1), medians[1], r.atMost("×bare", medians[0]/medians[2], 1.1), medians[2])
}

// BenchmarkAWSBranch plans a new commit each time, confined as by default.
func BenchmarkAWSBranch(b *testing.B) {
	r := newRig(b)
	declare := r.onAWS()
	p := r.repository(len(awsRoots), declare).serve()
	p.apply(len(awsRoots))
	p.git("switch", "--quiet", "--create", "feature")
	change := func() {
		p.changes++
		declare(p.repository, "targets/"+name(0), 0)
		p.commit()
	}
	medians := alternate(r.rounds+2, func() float64 {
		change()
		took, run := p.start(1, "plan", "--ref", "feature")
		if got := run.Targets[0].Reason; got != "1 Update." {
			r.Fatalf("the Plan says %q", got)
		}
		return took
	}, func() float64 {
		change()
		clone := p.clone()
		clone.targets = clone.targets[:1]
		return seconds(func() { clone.bare("init", "plan -out saved", "show -json saved") })
	})
	r.row("Plan of a branch that changes one", "%.1f s | %.2f× a bare init, plan and show (%.1f s)", medians[0], r.atMost("×bare", medians[0]/medians[1], 1.1), medians[1])
}
