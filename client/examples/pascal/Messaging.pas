{ Sends, receives, sends a file, asks and answers. It logs in as $FERRY_USER with $FERRY_PASSWORD. }
program Messaging;

{$IFDEF FPC}{$MODE DELPHI}{$ELSE}{$APPTYPE CONSOLE}{$ENDIF}

uses
  SysUtils, Ferry;

const
  Usage = 'usage: Messaging URL send ADDRESS TEXT | receive QUEUE | send-file ADDRESS PATH' +
    ' | request ADDRESS TEXT | reply QUEUE';
  Patience = 60000;

type
  TExample = class
  private
    FConnection: TFerryConnection;
    procedure ShowProgress(DoneBytes, TotalBytes: Int64);
    function Print(Msg: TFerryMessage; var Stop: Boolean): TFerryVerdict;
    function Answer(Request: TFerryMessage; var Stop: Boolean): TFerryVerdict;
    procedure Take(const Queue: string; Handler: TFerryMessageEvent);
    procedure Put(const Verb, Address, Text: string);
  public
    constructor Create(const Url: string);
    destructor Destroy; override;
    procedure Run(const Verb: string);
  end;

constructor TExample.Create(const Url: string);
var
  Login: TFerryOptions;
begin
  inherited Create;
  Login := TFerryOptions.Create;
  try
    Login.User := GetEnvironmentVariable('FERRY_USER');
    Login.Password := GetEnvironmentVariable('FERRY_PASSWORD');
    FConnection := TFerryConnection.Create(Url, Login);
  finally
    Login.Free;
  end;
end;

destructor TExample.Destroy;
begin
  FConnection.Free;
  inherited;
end;

procedure TExample.ShowProgress(DoneBytes, TotalBytes: Int64);
begin
  WriteLn(ErrOutput, DoneBytes, ' of ', TotalBytes, ' bytes');
end;

{ Each send returns once the node has the message on its disk. }
procedure TExample.Put(const Verb, Address, Text: string);
var
  Sender: TFerrySender;
  Msg, Reply: TFerryMessage;
begin
  Msg := nil;
  Reply := nil;
  Sender := TFerrySender.Create(FConnection, Address);
  try
    if Verb = 'send-file' then
      Sender.SendFile(Text, nil, Patience, ShowProgress)
    else if Verb = 'send' then
    begin
      Msg := TFerryMessage.Create(Text);
      Msg.NumberProperty['ward'] := 3;
      Sender.Send(Msg, Patience);
    end
    else
    begin
      Msg := TFerryMessage.Create(Text);
      Reply := Sender.Request(Msg, Patience);
      WriteLn(Reply.Text);
    end;
  finally
    Reply.Free;
    Msg.Free;
    Sender.Free;
  end;
end;

{ A message is accepted after its handler, so a crash before then brings it again. }
function TExample.Print(Msg: TFerryMessage; var Stop: Boolean): TFerryVerdict;
begin
  WriteLn(Msg.Text);
  Flush(Output);
  Stop := True;
  Result := fvAccept;
end;

function TExample.Answer(Request: TFerryMessage; var Stop: Boolean): TFerryVerdict;
var
  Reply: TFerryMessage;
begin
  Reply := TFerryMessage.Create('seen: ' + Request.Text);
  try
    FConnection.Reply(Request, Reply, Patience);
  finally
    Reply.Free;
  end;
  Stop := True;
  Result := fvAccept;
end;

procedure TExample.Take(const Queue: string; Handler: TFerryMessageEvent);
var
  Receiver: TFerryReceiver;
begin
  Receiver := TFerryReceiver.Create(FConnection, Queue);
  try
    if not Receiver.Listen(Handler, Patience) then
      raise Exception.Create('no message came in time');
    Receiver.Close(Patience);
  finally
    Receiver.Free;
  end;
end;

procedure TExample.Run(const Verb: string);
begin
  if (ParamCount = 4) and ((Verb = 'send') or (Verb = 'send-file') or (Verb = 'request')) then
    Put(Verb, ParamStr(3), ParamStr(4))
  else if (ParamCount = 3) and (Verb = 'receive') then
    Take(ParamStr(3), Print)
  else if (ParamCount = 3) and (Verb = 'reply') then
    Take(ParamStr(3), Answer)
  else
    raise Exception.Create(Usage);
end;

var
  Example: TExample;
begin
  try
    if ParamCount < 3 then
      raise Exception.Create(Usage);
    Example := TExample.Create(ParamStr(1));
    try
      Example.Run(ParamStr(2));
    finally
      Example.Free;
    end;
  except
    on Failure: Exception do
    begin
      WriteLn(ErrOutput, Failure.Message);
      ExitCode := 1;
    end;
  end;
end.
