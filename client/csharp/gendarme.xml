<!-- The rules of Mono's analyser that look for faults. Those for style predate today's C#. -->
<gendarme>
  <ruleset name="default">
    <rules include="*" from="Gendarme.Rules.Concurrency.dll"/>
    <rules include="*" from="Gendarme.Rules.Portability.dll"/>
    <rules include="*" from="Gendarme.Rules.Security.dll"/>
    <!-- These two do not see that a handle belongs to its object, which ends it with Handle.End(). -->
    <rules include="*" from="Gendarme.Rules.Correctness.dll"
           exclude="DisposableFieldsShouldBeDisposedRule | EnsureLocalDisposalRule"/>
    <!-- The first is about a class's name, and the second does not see the callbacks' catch-all. -->
    <rules include="*" from="Gendarme.Rules.Interoperability.dll"
           exclude="CentralizePInvokesIntoNativeMethodsTypeRule | DelegatesPassedToNativeCodeMustIncludeExceptionHandlingRule"/>
  </ruleset>
</gendarme>
