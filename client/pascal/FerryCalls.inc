{ Part of the unit Ferry: carries texts, failures and callbacks to and from libferry. }

const
  DestroyTimeout = 30000;

constructor EFerryError.Create(Status: TFerryStatus; const Why: string; Ticket: Int64);
begin
  { Free Pascal's exceptions keep 8-bit strings in every mode. }
  inherited Create({$IF DEFINED(FPC) AND DEFINED(UNICODE)}UTF8Encode(Why){$ELSE}Why{$IFEND});
  FStatus := Status;
  FTicket := Ticket;
end;

function ToUtf8(const Text: string): RawByteString;
begin
  if Pos(#0, Text) > 0 then
    raise EFerryError.Create(FERRY_INVALID, 'a text cannot hold a zero character; send such a body as bytes');
  Result := {$IFDEF UNICODE}UTF8Encode(Text){$ELSE}Text{$ENDIF};
end;

{ For a text that the library lets be NULL. It must be a variable: a temporary one is gone after this call. }
function NilIfEmpty(var Text: RawByteString): PAnsiChar;
begin
  Result := Pointer(Text);
end;

function FromUtf8(Bytes: PAnsiChar; Size: Integer): string; overload;
var
  Raw: AnsiString;
begin
  SetString(Raw, Bytes, Size);
  Result := {$IFDEF UNICODE}UTF8ToString(Raw){$ELSE}Raw{$ENDIF};
end;

function FromUtf8(Text: PAnsiChar): string; overload;
begin
  Result := FromUtf8(Text, Length(Text));
end;

procedure Check(Status: TFerryStatus; Ticket: Int64 = 0);
begin
  if Status = FERRY_OUTCOME_UNKNOWN then
    raise EFerryOutcomeUnknown.Create(Status, FromUtf8(ferry_last_error), Ticket);
  if Status <> FERRY_OK then
    raise EFerryError.Create(Status, FromUtf8(ferry_last_error), Ticket);
end;

function OptionsHandle(Options: TFerryOptions): PFerryOptions;
begin
  if Options = nil then Result := nil else Result := Options.FHandle;
end;

function MessageHandle(Msg: TFerryMessage): PFerryMessage;
begin
  if Msg = nil then Result := nil else Result := Msg.FHandle;
end;

type
  { No exception may cross the library, so one that a callback raises is kept here until the call returns. }
  PCallback = ^TCallback;
  TCallback = record
    OnProgress: TFerryProgressEvent;
    OnMessage: TFerryMessageEvent;
    Raised: TObject;
  end;

function Watching(OnProgress: TFerryProgressEvent): TCallback;
begin
  Result := Default(TCallback);
  Result.OnProgress := OnProgress;
end;

function TellProgress(Context: Pointer; DoneBytes, TotalBytes: Int64): Int32; winapi;
begin
  Result := 0;
  try
    if Assigned(PCallback(Context).OnProgress) then
      PCallback(Context).OnProgress(DoneBytes, TotalBytes);
  except
    PCallback(Context).Raised := TObject(AcquireExceptionObject);
    Result := 1;
  end;
end;

{ If the exception came too late to cancel, the call's own outcome counts. }
procedure CheckProgress(Status: TFerryStatus; var Callback: TCallback);
begin
  if (Status = FERRY_CANCELLED) and (Callback.Raised <> nil) then
    raise Callback.Raised;
  Callback.Raised.Free;
  Check(Status);
end;

function TellMessage(Context: Pointer; Handle: PFerryMessage): Int32; winapi;
var
  Msg: TFerryMessage;
  Stop: Boolean;
begin
  Stop := False;
  try
    Msg := TFerryMessage.Adopt(Handle);
    try
      Result := Ord(PCallback(Context).OnMessage(Msg, Stop));
    finally
      { The library frees this one. }
      Msg.FHandle := nil;
      Msg.Free;
    end;
  except
    PCallback(Context).Raised := TObject(AcquireExceptionObject);
    Result := FERRY_HANDLER_RETRY;
    Stop := True;
  end;
  if Stop then
    Result := Result or FERRY_HANDLER_STOP;
end;

function FerryVersion: string;
begin
  Result := FromUtf8(ferry_version);
end;

function FerryVersionNumber: Integer;
begin
  Result := ferry_version_number;
end;

function FerryStatusText(Status: TFerryStatus): string;
begin
  Result := FromUtf8(ferry_status_text(Status));
end;

constructor TFerryOptions.Create;
begin
  inherited Create;
  Check(ferry_options_new(FHandle));
end;

destructor TFerryOptions.Destroy;
begin
  ferry_options_free(FHandle);
  inherited;
end;

procedure TFerryOptions.SetText(Option: Integer; const Value: string);
begin
  Check(ferry_options_set_text(FHandle, Option, PAnsiChar(ToUtf8(Value))));
end;

procedure TFerryOptions.SetNumber(Option: Integer; Value: Int64);
begin
  Check(ferry_options_set_number(FHandle, Option, Value));
end;

procedure TFerryOptions.SetFlag(Option: Integer; Value: Boolean);
begin
  SetNumber(Option, Ord(Value));
end;
