{ Part of the unit Ferry: connections, senders, receivers and transactions. A handle that has been closed is
  kept, since the library refuses it from then on. }

destructor TFerryEndpoint.Destroy;
begin
  CloseHandle(DestroyTimeout);
  inherited;
end;

procedure TFerryEndpoint.Close(Timeout: Integer);
begin
  Check(CloseHandle(Timeout));
end;

procedure TFerryEndpoint.Cancel;
begin
  Check(ferry_cancel(FHandle));
end;

procedure TFerryEndpoint.Resume;
begin
  Check(ferry_resume(FHandle));
end;

constructor TFerryConnection.Create(const Url: string; Options: TFerryOptions);
begin
  inherited Create;
  Check(ferry_connect(PAnsiChar(ToUtf8(Url)), OptionsHandle(Options), PFerryConnection(FHandle)));
end;

function TFerryConnection.CloseHandle(Timeout: Integer): TFerryStatus;
begin
  Result := ferry_connection_close(FHandle, Timeout);
end;

function TFerryConnection.GetNumber(Info: Integer): Int64;
begin
  Check(ferry_connection_get_number(FHandle, Info, Result));
end;

function TFerryConnection.Node: string;
var
  Name: PAnsiChar;
begin
  Check(ferry_connection_get_text(FHandle, FERRY_INFO_NODE, Name));
  Result := FromUtf8(Name);
end;

function TFerryConnection.Connected: Boolean;
begin
  Result := GetNumber(FERRY_INFO_CONNECTED) <> 0;
end;

procedure TFerryConnection.Reply(Request, Answer: TFerryMessage; Timeout: Integer);
begin
  Check(ferry_reply(FHandle, MessageHandle(Request), MessageHandle(Answer), Timeout));
end;

procedure TFerryConnection.CreateQueue(const Name: string; const Settings: string; Timeout: Integer);
var
  Encoded: RawByteString;
begin
  Encoded := ToUtf8(Settings);
  Check(ferry_queue_create(FHandle, PAnsiChar(ToUtf8(Name)), NilIfEmpty(Encoded), Timeout));
end;

procedure TFerryConnection.DeleteQueue(const Name: string; Force: Boolean; Timeout: Integer);
begin
  Check(ferry_queue_delete(FHandle, PAnsiChar(ToUtf8(Name)), Ord(Force), Timeout));
end;

procedure TFerryConnection.DeleteSubscription(const Name: string; Force: Boolean; Timeout: Integer);
begin
  Check(ferry_subscription_delete(FHandle, PAnsiChar(ToUtf8(Name)), Ord(Force), Timeout));
end;

function TFerryConnection.Manage(const RequestJson: string; Timeout: Integer): string;
var
  Handle: PFerryMessage;
  Answer: TFerryMessage;
begin
  Check(ferry_manage(FHandle, PAnsiChar(ToUtf8(RequestJson)), Timeout, Handle));
  Answer := TFerryMessage.Adopt(Handle);
  try
    Result := Answer.Text;
  finally
    Answer.Free;
  end;
end;

constructor TFerrySender.Create(Connection: TFerryConnection; const Address: string; Options: TFerryOptions);
begin
  inherited Create;
  Check(ferry_sender_open(Connection.FHandle, PAnsiChar(ToUtf8(Address)), OptionsHandle(Options),
    PFerrySender(FHandle)));
end;

function TFerrySender.CloseHandle(Timeout: Integer): TFerryStatus;
begin
  Result := ferry_sender_close(FHandle, Timeout);
end;

procedure TFerrySender.Send(Msg: TFerryMessage; Timeout: Integer);
begin
  Check(ferry_send(FHandle, MessageHandle(Msg), Timeout));
end;

procedure TFerrySender.Send(const Text: string; Timeout: Integer);
begin
  Check(ferry_send_text(FHandle, PAnsiChar(ToUtf8(Text)), Timeout));
end;

procedure TFerrySender.SendFile(const Path: string; Fields: TFerryMessage; Timeout: Integer;
  OnProgress: TFerryProgressEvent);
var
  Callback: TCallback;
begin
  Callback := Watching(OnProgress);
  CheckProgress(ferry_send_file(FHandle, MessageHandle(Fields), PAnsiChar(ToUtf8(Path)), Timeout,
    TellProgress, @Callback), Callback);
end;

function TFerrySender.Post(Msg: TFerryMessage; Timeout: Integer): Int64;
begin
  Check(ferry_send_async(FHandle, MessageHandle(Msg), Timeout, Result));
end;

procedure TFerrySender.Flush(Timeout: Integer);
var
  Status: TFerryStatus;
  Ticket: Int64;
begin
  Status := ferry_flush(FHandle, Timeout, Ticket);
  Check(Status, Ticket);
end;

function TFerrySender.Request(Msg: TFerryMessage; Timeout: Integer): TFerryMessage;
var
  Handle: PFerryMessage;
begin
  Check(ferry_request(FHandle, MessageHandle(Msg), Timeout, Handle));
  Result := TFerryMessage.Adopt(Handle);
end;

constructor TFerryReceiver.Create(Connection: TFerryConnection; const Source: string; Options: TFerryOptions);
var
  Encoded: RawByteString;
begin
  inherited Create;
  Encoded := ToUtf8(Source);
  Check(ferry_receiver_open(Connection.FHandle, NilIfEmpty(Encoded), OptionsHandle(Options),
    PFerryReceiver(FHandle)));
end;

function TFerryReceiver.CloseHandle(Timeout: Integer): TFerryStatus;
begin
  Result := ferry_receiver_close(FHandle, Timeout);
end;

function TFerryReceiver.Address: string;
var
  Value: PAnsiChar;
begin
  Check(ferry_receiver_address(FHandle, Value));
  Result := FromUtf8(Value);
end;

function TFerryReceiver.Receive(Timeout: Integer): TFerryMessage;
var
  Status: TFerryStatus;
  Handle: PFerryMessage;
begin
  Status := ferry_receive(FHandle, Timeout, Handle);
  if Status = FERRY_TIMED_OUT then
    Exit(nil);
  Check(Status);
  Result := TFerryMessage.Adopt(Handle);
end;

function TFerryReceiver.Listen(OnMessage: TFerryMessageEvent; Timeout: Integer): Boolean;
var
  Callback: TCallback;
  Status: TFerryStatus;
begin
  Callback := Default(TCallback);
  Callback.OnMessage := OnMessage;
  Status := ferry_listen(FHandle, TellMessage, @Callback, Timeout);
  if Callback.Raised <> nil then
    raise Callback.Raised;
  if Status <> FERRY_TIMED_OUT then
    Check(Status);
  Result := Status = FERRY_OK;
end;

constructor TFerryTransaction.Create(Connection: TFerryConnection; Timeout: Integer);
begin
  inherited Create;
  Check(ferry_transaction_begin(Connection.FHandle, Timeout, FHandle));
end;

destructor TFerryTransaction.Destroy;
begin
  ferry_transaction_rollback(FHandle, DestroyTimeout);
  inherited;
end;

procedure TFerryTransaction.Send(Sender: TFerrySender; Msg: TFerryMessage; Timeout: Integer);
begin
  Check(ferry_transaction_send(FHandle, Sender.FHandle, MessageHandle(Msg), Timeout));
end;

procedure TFerryTransaction.SendFile(Sender: TFerrySender; const Path: string; Fields: TFerryMessage;
  Timeout: Integer; OnProgress: TFerryProgressEvent);
var
  Callback: TCallback;
begin
  Callback := Watching(OnProgress);
  CheckProgress(ferry_transaction_send_file(FHandle, Sender.FHandle, MessageHandle(Fields),
    PAnsiChar(ToUtf8(Path)), Timeout, TellProgress, @Callback), Callback);
end;

procedure TFerryTransaction.Accept(Msg: TFerryMessage);
begin
  Check(ferry_transaction_accept(FHandle, MessageHandle(Msg)));
end;

procedure TFerryTransaction.Commit(Timeout: Integer);
begin
  Check(ferry_transaction_commit(FHandle, Timeout));
end;

procedure TFerryTransaction.Rollback(Timeout: Integer);
begin
  Check(ferry_transaction_rollback(FHandle, Timeout));
end;
