package cli

type root struct {
	Author   authorCommands   `embed:"" group:"Authors:"`
	Local    localCommands    `embed:"" group:"Authors:"`
	Operator operatorCommands `embed:"" group:"Operators:"`
	Install  installCommands  `embed:"" group:"Setup:"`
}

type authorCommands struct {
	Wrap     wrapCommand     `cmd:"" help:"Print the CloudFormation template that runs a Terraform module."`
	Validate validateCommand `cmd:"" help:"Report what would make a module fail at launch."`
	Pack     packCommand     `cmd:"" help:"Pack a module into an artifact."`
	Publish  publishCommand  `cmd:"" help:"Publish a module as a version of a Service Catalog product."`
}

type localCommands struct {
	Local struct {
		Deploy  localDeploy  `cmd:"" help:"Create or update a stack in a local AWS."`
		Destroy localDestroy `cmd:"" help:"Delete a stack from a local AWS."`
	} `cmd:"" help:"Rehearse a product with no AWS account."`
}

type operatorCommands struct {
	Runs      runsCommand      `cmd:"" help:"List runs, with the cause of each failure."`
	Logs      logsCommand      `cmd:"" help:"Print a run's log."`
	Plan      planCommand      `cmd:"" help:"Print a run's plan, with sensitive values masked."`
	Outputs   outputsCommand   `cmd:"" help:"Print a stack's Terraform outputs, with their signature verified."`
	Resources resourcesCommand `cmd:"" help:"List the managed resources and what needs attention."`
	Cancel    cancelCommand    `cmd:"" help:"Interrupt a stack's runs cleanly."`
	Unlock    unlockCommand    `cmd:"" help:"Release a lease or lock whose holder is dead."`
	Forget    forgetCommand    `cmd:"" help:"Let a stuck Delete succeed, and keep the state."`
	Cleanup   cleanupCommand   `cmd:"" help:"Destroy what a deleted stack left behind."`
	Dismiss   dismissCommand   `cmd:"" help:"Take an object that you have dealt with off a stack's untracked list."`
	Audit     auditCommand     `cmd:"" help:"Show who ran cancel, unlock, forget, cleanup and dismiss."`
	Verify    verifyCommand    `cmd:"" help:"Check the signature of an outputs document, offline."`
}

type installCommands struct {
	Install installCommand `cmd:"" help:"Create or update a hub, or a spoke, on AWS."`
	Doctor  doctorCommand  `cmd:"" help:"Check a hub, and say how to fix what is wrong."`
}
